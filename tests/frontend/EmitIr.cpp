// Prints the IR of a kernel: kiln-emit-ir FILE|MODULE [KERNEL [OPTIONAL...]]

#include "dialect/Context.h"
#include "kernels_dsl/frontend/Compile.h"
#include "kernels_dsl/frontend/Module.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"

int main(int count, char **arguments) {
  using namespace kiln::frontend;
  llvm::ExitOnError check;
  if (count < 2)
    return 2;
  llvm::StringRef path = arguments[1];
  auto module = check(path.ends_with(".kiln") ? Module::fromFile(path) : Module::fromLibrary(path));
  const Kernel &kernel = *check(module->findKernel(count > 2 ? arguments[2] : ""));
  Specialization given;
  for (int i = 3; i < count; ++i)
    given.present.insert(arguments[i]);
  auto context = kiln::ir::createContext();
  mlir::OwningOpRef<mlir::ModuleOp> ir =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()));
  check(compile(kernel, check(kernel.completeForTrial(given)), *ir));
  ir->print(llvm::outs());
  return mlir::failed(mlir::verify(*ir)) ? 70 : 0;
}
