#include "runtime/jit/Image.h"

#include "runtime/device/cuda/Assemble.h"
#include "runtime/jit/Compiler.h"
#include "support/CompilerBug.h"
#include "support/Try.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace kiln::runtime {

llvm::Expected<Image> Image::build(const Request &request, AcceptHeader accept) {
  Compiled compiled = KILN_TRY(compile(request, Product::Code, accept));
  codegen::Artifact &code = compiled.code;
  if (request.target.isGpu()) {
    llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
    if (!driver)
      return driver.takeError();
    code.contents = KILN_TRY(cuda::assembleWithDriver(*driver, code.contents)).bytes;
  }

  std::vector<unsigned> passed;
  for (const support::Argument &argument : code.arguments) {
    const Guard *found = llvm::find_if(
        request.guards, [&](const Guard &guard) { return guard.argument == argument; });
    if (found == request.guards.end())
      return llvm::make_error<support::CompilerBug>("the code takes an unknown argument, " +
                                                    describe(argument));
    passed.push_back(found - request.guards.begin());
  }
  return Image{{request.specialization, request.guards, std::move(compiled.header),
                std::move(passed), std::move(code.entry), compiled.report.schedule, code.launch},
               std::move(code.contents)};
}

llvm::Expected<Image> Image::parse(llvm::StringRef bytes) {
  const auto [line, code] = bytes.split('\n');
  return Image{KILN_TRY(llvm::json::parse<VariantInterface>(line)), code.str()};
}

std::string Image::bytes() const { return llvm::formatv("{0}\n", toJSON(interface)).str() + code; }

} // namespace kiln::runtime
