// One kernel of the corpus at one warp count: lowers it, deletes its barriers, and runs it.
#pragma once

#include "runtime/device/cpu/CpuKernel.h"
#include "support/Arguments.h"
#include "tests/barriers/Corpus.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace kiln::test {

/// A per-thread program that is ready to run.
class Executable {
public:
  Executable(const Case &kernel, mlir::ModuleOp module);

  /// Whether an unchecked run ends with the reference's result. The seed also decides the data, so
  /// that nothing left in shared memory by another run is right by chance.
  bool isRight(uint64_t seed) const;
  /// The compiler's fault that a checked run finds, or nothing.
  std::string check(std::optional<uint64_t> seed) const;

private:
  const Case &kernel;
  std::vector<support::Argument> arguments;
  std::unique_ptr<runtime::CpuKernel> code;
};

class Subject {
public:
  /// Checked code can also run unchecked.
  Subject(const Case &kernel, unsigned warps, bool isChecked);

  /// The text of each barrier's line in the source, in the order of the program.
  std::vector<std::string> barriers() const;

  Executable whole() const { return {kernel, *module}; }
  Executable without(size_t barrier) const;

private:
  const Case &kernel;
  std::string source;
  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace kiln::test
