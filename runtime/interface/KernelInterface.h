// All that a launch knows of a kernel. It is plain data, with no syntax tree or IR behind it, and
// all of it can be stored as JSON. It comes in three parts, since each takes more choices:
//
//   KernelInterface     one for a kernel                            its signature
//   support::Formulas   one for each choice of types and constants  its sizes and defaults
//   VariantInterface    one for each piece of compiled code         its guards and its header
#pragma once

#include "runtime/interface/Guard.h"
#include "support/Formulas.h"
#include "support/Header.h"
#include "support/LaunchShape.h"
#include "support/Schedule.h"
#include "support/Teams.h"

#include "support/TensorMap.h"
#include <string>
#include <vector>

namespace kiln::runtime {

struct KernelInterface {
  std::string module; ///< The file's name, with no folder or extension.
  std::string digest; ///< Of the text of the file and of all that it imports.
  support::Signature signature;
  /// The names of the file's own constants, which a call may replace.
  std::vector<std::string> fileConstants;
  /// The paths of the file and its imports, as the caller spelt them.
  std::vector<std::string> files = {};

  /// Such as "logprob.forward".
  std::string label() const { return module + "." + signature.name; }
};

struct VariantInterface {
  support::Specialization specialization;
  /// One for each of `support::argumentsOf`. The code is right for any call in which all hold.
  std::vector<Guard> guards;
  support::Header header;
  /// The indices of the arguments that a launch passes.
  std::vector<unsigned> passed;
  std::string entry; ///< The kernel's symbol.
  support::Schedule schedule;
  support::LaunchShape launch;
  /// The `KernelInterface::files` that it was compiled from, by which its messages name places.
  std::vector<std::string> files = {};
  /// If there is one, each launch takes its shape from this, and not from `launch`.
  std::optional<support::ShapeChooser> chooser = {};
  std::vector<support::TensorMap> maps = {}; ///< A launch passes these last.

  /// `arguments` has a value for each guard. It never allocates.
  support::LaunchShape shapeFor(const support::Grid &grid,
                                llvm::ArrayRef<uint64_t> arguments) const {
    return chooser ? chooser->choose(grid, arguments) : launch;
  }
  /// No launch asks for more shared memory.
  support::LaunchShape largestShape() const;
};

llvm::json::Value toJSON(const KernelInterface &kernel);
bool fromJSON(const llvm::json::Value &json, KernelInterface &kernel, llvm::json::Path path);

llvm::json::Value toJSON(const VariantInterface &variant);
bool fromJSON(const llvm::json::Value &json, VariantInterface &variant, llvm::json::Path path);

} // namespace kiln::runtime
