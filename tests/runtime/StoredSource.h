// A source of variants that has only stored data, and what tests need to launch from one.
#pragma once

#include "runtime/launch/KernelHandle.h"
#include "support/Json.h"

#include "runtime/device/cpu/CpuKernel.h"
#include <gmock/gmock.h>
#include <kiln/kiln_c.h>

namespace kiln::runtime::test {

/// Fails the test, and not the process, on an error.
inline bool succeeds(llvm::Error error) {
  const std::string message = llvm::toString(std::move(error));
  EXPECT_EQ(message, "");
  return message.empty();
}

/// There is no going on after an error here.
template <typename T>
T valueOf(llvm::Expected<T> result) {
  if (!result)
    llvm::report_fatal_error(result.takeError(), /*gen_crash_diag=*/false);
  return std::move(*result);
}

/// One choice of types and constants, and one variant, read from JSON.
class StoredSource : public VariantSource {
public:
  StoredSource(llvm::StringRef kernel, llvm::StringRef formulas, llvm::StringRef variant,
               std::string code)
      : VariantSource(valueOf(llvm::json::parse<KernelInterface>(kernel))),
        stored(std::make_shared<support::Formulas>(
            valueOf(llvm::json::parse<support::Formulas>(formulas)))),
        variant(valueOf(llvm::json::parse<VariantInterface>(variant))), code(std::move(code)) {}

  llvm::Expected<std::shared_ptr<const support::Formulas>>
  formulas(const support::Specialization &) const override {
    return stored;
  }

  llvm::Expected<std::shared_ptr<const Variant>> find(const VariantRequest &request,
                                                      AcceptHeader) const override {
    EXPECT_TRUE(request.specialization == variant.specialization);
    if (request.target.isGpu())
      return Variant::onGpu(variant, code);
    return Variant::onCpu(variant, code, valueOf(CpuKernel::load(code)));
  }

private:
  std::shared_ptr<const support::Formulas> stored;
  VariantInterface variant;
  std::string code;
};

inline kiln_argument tensorArgument(const kiln_tensor &tensor) {
  return {nullptr, KILN_ARGUMENT_TENSOR, {.tensor = &tensor}};
}

} // namespace kiln::runtime::test
