#include "runtime/Variant.h"

#include "runtime/Failure.h"
#include "runtime/ForkGuard.h"
#include "runtime/Scalar.h"
#include "runtime/ShapeClass.h"
#include "runtime/device/cuda/Assemble.h"
#include "support/CompilerBug.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace kiln::runtime {

std::vector<std::string> describeChoices(const Request &request) {
  const frontend::Specialization &chosen = request.specialization;
  std::vector<std::string> lines;
  for (const auto &[name, dtype] : chosen.types)
    lines.push_back(name + " = " + support::nameOf(dtype).str());
  for (const auto &[name, value] : chosen.constants)
    lines.push_back(name + " = " + formatConstant(value));
  for (const frontend::Parameter &parameter : request.kernel.signature().parameters)
    if (parameter.optional)
      lines.push_back(parameter.name + (chosen.has(parameter) ? " is present" : " is absent"));
  for (auto [argument, assumption] : llvm::zip_equal(request.arguments, request.assumptions))
    if (argument.role != support::Argument::Role::Scalar)
      lines.push_back(describe(argument, assumption));
  return lines;
}

std::string keyOf(const Request &request, const Target &target) {
  return llvm::formatv(
      "{0} {1}\nthe target is {2}\n{3}\nthe schedule is ({4})\nchecks are {5}\n{6}",
      request.kernel.module().digest(), request.kernel.signature().name, target.name(),
      target.toolchain, request.schedule.text(), request.specialization.check ? "on" : "off",
      llvm::join(describeChoices(request), "\n"));
}

// An image is one line of JSON, and then the object file or the cubin.

llvm::Expected<std::string>
Variant::build(const Request &request,
               llvm::function_ref<llvm::Error(const frontend::Header &)> accept) {
  llvm::Expected<Compiled> compiled = compile(request, Product::Code, accept);
  if (!compiled)
    return compiled.takeError();
  codegen::Artifact &code = compiled->code;
  if (request.target.isGpu()) {
    llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
    if (!driver)
      return driver.takeError();
    llvm::Expected<cuda::Cubin> cubin = cuda::assembleWithDriver(*driver, code.contents);
    if (!cubin)
      return cubin.takeError();
    code.contents = std::move(cubin->bytes);
  }

  llvm::json::Array passed;
  for (const support::Argument &argument : code.arguments) {
    const support::Argument *found = llvm::find(request.arguments, argument);
    if (found == request.arguments.end())
      return llvm::make_error<support::CompilerBug>("the code takes an unknown argument, " +
                                                    describe(argument));
    passed.push_back(found - request.arguments.begin());
  }
  llvm::json::Value description = llvm::json::Object{{"entry", code.entry},
                                                     {"schedule", compiled->report.schedule},
                                                     {"launch", code.launch},
                                                     {"passed", std::move(passed)},
                                                     {"header", toJSON(compiled->header)}};
  return llvm::formatv("{0}\n", description).str() + code.contents;
}

llvm::Expected<std::shared_ptr<const Variant>> Variant::load(const Request &request,
                                                             std::string image) {
  auto variant = std::make_shared<Variant>();
  variant->image = std::move(image);
  variant->arguments = request.arguments;
  variant->assumptions = request.assumptions;

  llvm::StringRef line;
  std::tie(line, variant->code) = llvm::StringRef(variant->image).split('\n');
  llvm::Expected<llvm::json::Value> description = llvm::json::parse(line);
  if (!description)
    return description.takeError();
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper fields(*description, root);
  std::string entry;
  if (!fields || !fields.map("entry", entry) || !fields.map("schedule", variant->schedule) ||
      !fields.map("launch", variant->launch) || !fields.map("passed", variant->passed) ||
      !fields.map("header", variant->header))
    return root.getError();

  if (!request.target.isGpu()) {
    KILN_TRY(CpuKernel::load(variant->code).moveInto(variant->cpu));
    return variant;
  }
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  KILN_TRY(cuda::Code::load(*driver, variant->code.str(), entry, variant->launch)
               .moveInto(variant->gpu));
  return variant;
}

Variant::~Variant() {
  ForkGuard guard;
  cpu.reset();
}

} // namespace kiln::runtime
