// Chooses the shape classes that a bundle has code for.
//
// It makes up calls, and asks how a launch would class them. So the rules of classes stand only in
// launch/ShapeClass.h, and a launch from a bundle gets the very code that the JIT would compile.
#pragma once

#include "runtime/jit/bundler/Programs.h"

namespace kiln::runtime {

/// The classes of dense tensors, however well the widths that are not given align their rows; the
/// best of those, with vectors of any layout; the same with the given extents compiled in; one that
/// assumes only which axis is dense; and one that assumes nothing. A product also gets some for
/// transposed inputs. A class may come twice.
llvm::Expected<std::vector<std::vector<Guard>>> shapeClassesOf(const KernelHandle &handle,
                                                               const Program &program);

} // namespace kiln::runtime
