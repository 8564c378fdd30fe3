#include "runtime/launch/Variant.h"

#include "runtime/launch/VariantSource.h"
#include "support/ForkGuard.h"
#include "support/Try.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

namespace kiln::runtime {

llvm::Expected<std::shared_ptr<const Variant>> Variant::onGpu(VariantInterface interface,
                                                              std::string cubin) {
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  auto variant = std::make_shared<Variant>();
  variant->interface = std::move(interface);
  variant->code = std::move(cubin);
  KILN_TRY(cuda::LoadedKernel::load(*driver, variant->code, variant->interface.entry,
                                    variant->interface.largestShape())
               .moveInto(variant->gpu));
  return variant;
}

std::shared_ptr<const Variant> Variant::onCpu(VariantInterface interface, std::string object,
                                              std::unique_ptr<CpuCode> loaded) {
  auto variant = std::make_shared<Variant>();
  variant->interface = std::move(interface);
  variant->code = std::move(object);
  variant->cpu = std::move(loaded);
  return variant;
}

std::string Variant::inFilesOf(const VariantSource &source, llvm::StringRef message) const {
  // A place is `path:line`, at the start of a word.
  auto consumePath = [&](llvm::StringRef path) {
    const llvm::StringRef rest = message.substr(path.size());
    return rest.size() > 1 && rest[0] == ':' && llvm::isDigit(rest[1]) &&
           message.consume_front(path);
  };
  std::string result;
  while (!message.empty()) {
    // A stored header is JSON, which has replaced whatever in a path was not UTF-8.
    for (auto [compiled, given] : llvm::zip(interface.files, source.interface().files)) {
      if (consumePath(compiled) ||
          (!llvm::json::isUTF8(compiled) && consumePath(llvm::json::fixUTF8(compiled)))) {
        result += given;
        break;
      }
    }
    const size_t end = std::min(message.find_first_of(" \n"), message.size() - 1) + 1;
    result += message.take_front(end);
    message = message.drop_front(end);
  }
  return result;
}

llvm::Error Variant::reword(const VariantSource &source, llvm::Error error) const {
  return llvm::handleErrors(std::move(error), [&](const llvm::StringError &plain) {
    return llvm::createStringError(inFilesOf(source, plain.message()));
  });
}

Variant::~Variant() {
  support::ForkGuard guard;
  cpu.reset();
}

} // namespace kiln::runtime
