// Chooses the shape classes that a bundle has code for.
//
// It makes up calls, and asks how a launch would class them. So the rules of classes stand only in
// launch/ShapeClass.h, and a launch from a bundle gets the very code that the JIT would compile.
#pragma once

#include "runtime/jit/bundler/Programs.h"

namespace kiln::runtime {

/// The classes of dense tensors, however well each width that is not given aligns their rows. Then
/// those of a product's transposed operands, and last the ones that assume only which axis is
/// dense, or nothing. A class may come twice.
llvm::Expected<std::vector<std::vector<Guard>>> shapeClassesOf(const KernelHandle &handle,
                                                               const Program &program);

} // namespace kiln::runtime
