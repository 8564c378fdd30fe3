#include "tests/frontend/Compiled.h"

#include "dialect/Context.h"
#include "kernels_dsl/frontend/Compile.h"
#include "support/Try.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <filesystem>
#include <fstream>

namespace kiln::frontend::test {

Compiled compileModule(Module::Loaded module, const Specialization &given, llvm::StringRef name) {
  Compiled result;
  auto run = [&]() -> llvm::Error {
    std::shared_ptr<const Module> loaded = KILN_TRY(std::move(module));
    const Kernel &kernel = *KILN_TRY(loaded->findKernel(name));
    Specialization specialization = KILN_TRY(kernel.completeForTrial(given));
    std::unique_ptr<mlir::MLIRContext> context = ir::createContext();
    mlir::OwningOpRef<mlir::ModuleOp> ir =
        mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()));
    result.header = KILN_TRY(compile(kernel, specialization, {}, *ir)).header;
    if (mlir::failed(mlir::verify(*ir)))
      return llvm::createStringError("the IR does not verify");
    llvm::raw_string_ostream stream(result.ir);
    ir->print(stream, mlir::OpPrintingFlags().assumeVerified());
    return llvm::Error::success();
  };
  result.error = llvm::toString(run());
  return result;
}

Compiled compileSource(llvm::StringRef source, const Specialization &given) {
  return compileModule(Module::fromSource(source, "k.kiln"), given);
}

std::string inBody(llvm::StringRef statements, llvm::StringRef declarations) {
  std::string source = "kernel k(x: f32[N], h: bf16[N, K], bias: f32[N]?, out y: f32[N], "
                       "inout count: i32[N], n: i32, s: f32, c: bool):\n"
                       "  grid(1); i = arange(8); t = load(x[i])\n";
  for (llvm::StringRef line : llvm::split(statements, '\n'))
    source += "  " + line.str() + "\n";
  return source + declarations.str();
}

std::string repeat(llvm::StringRef text, size_t count) {
  return llvm::join(std::vector(count, text), "");
}

std::string numbered(llvm::StringRef text, size_t count) {
  std::string result;
  for (size_t i = 0; i < count; ++i)
    for (char c : text)
      result += c == '#' || c == '?' ? std::to_string(i + (c == '?')) : std::string(1, c);
  return result;
}

Folder::Folder() {
  llvm::SmallString<64> created;
  llvm::cantFail(
      llvm::errorCodeToError(llvm::sys::fs::createUniqueDirectory("kiln-frontend", created)));
  path = created.str();
}

Folder::~Folder() { std::filesystem::remove_all(path); }

std::string Folder::write(llvm::StringRef name, llvm::StringRef bytes) const {
  std::string file = path + "/" + name.str();
  std::ofstream(file, std::ios::binary) << std::string_view(bytes);
  return file;
}

} // namespace kiln::frontend::test
