#include "codegen/common/Llvm.h"

#include "support/CompilerBug.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

#include <gmock/gmock.h>

namespace kiln::codegen {
namespace {

using testing::HasSubstr;

llvm::Expected<std::string> writeEmptyFunction(llvm::StringRef skipped) {
  llvm::LLVMContext context;
  llvm::Module module("test", context);
  llvm::IRBuilder<> b(context);
  auto *function = llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), false),
                                          llvm::Function::ExternalLinkage, "nothing", module);
  b.SetInsertPoint(llvm::BasicBlock::Create(context, "", function));
  b.CreateRetVoid();
  const auto machine = llvm::cantFail(
      aimAt({"nvptx64-nvidia-cuda", "sm_90", ""}, llvm::CodeGenOptLevel::Less, module));
  return writeCode(module, *machine, llvm::CodeGenFileType::AssemblyFile, skipped);
}

TEST(SkippedPass, MustBeOneOfLlvms) {
  EXPECT_THAT(llvm::ExitOnError()(writeEmptyFunction("machine-sink")), HasSubstr("nothing"));

  llvm::Error error = writeEmptyFunction("machine-sunk").takeError();
  EXPECT_TRUE(error.isA<support::CompilerBug>());
  EXPECT_THAT(llvm::toString(std::move(error)), HasSubstr("no pass 'machine-sunk'"));
}

} // namespace
} // namespace kiln::codegen
