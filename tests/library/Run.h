// Runs a kernel for a test, and holds every launch to the promises that all kernels make.
//
// KILN_TEST_FULL=1 tries every dtype in every layout, where the default gives each dtype one.
// KILN_TEST_SCHEDULES="warps=4 warps=2,cluster=8" repeats each launch at those schedules that fit.
#pragma once

#include "tests/library/Array.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

namespace kiln::test {

/// How a tensor lies in memory. The gaps hold NaN.
enum class Layout : uint8_t {
  Contiguous,
  Padded,     ///< Off any alignment, with gaps between rows.
  Transposed, ///< The first axis runs fastest.
  Broadcast,  ///< Strides of 0, for an array whose elements are all equal.
};

/// A named argument.
struct Given {
  Given(const char *name, Array array, std::optional<Layout> layout = {})
      : name(name), array(std::move(array)), layout(layout) {}
  Given(const char *name, Argument value) : name(name), value(std::move(value)) {}

  std::string name;
  std::optional<Array> array;
  std::optional<Layout> layout;
  Argument value = absent;
};

using Call = std::vector<Given>;
Call operator+(Call first, const Call &second);

struct How {
  Layout layout = Layout::Contiguous;
  int warps = 0;
  bool checked = false;                         ///< Under `--check`, with no warning allowed.
  std::map<std::string, std::string> inPlace{}; ///< Outputs, each with the input that it replaces.
  std::string schedule{};
  bool sameOnCpu = true; ///< False for a kernel that calls `approx_tanh`.
};

using Outputs = std::map<std::string, Array>;

/// Allocates the outputs and launches `kernel`, such as "q8_0.pack". The test fails if a byte
/// outside the outputs changes, or if the bits differ on a GPU, at another schedule, or for a row
/// that is launched alone. With FAST and a softcap, which differ between devices, only the best
/// device runs.
Outputs run(const std::string &kernel, const Call &call, const How &how = {});
Outputs run(const Module &module, const std::string &kernel, const Call &call, const How &how = {});

/// The message with which a launch is refused, or "" if it runs.
std::string refusal(const std::string &kernel, const Call &call);

/// All NaNs count as one.
testing::AssertionResult sameBits(const Array &actual, const Array &expected);
testing::AssertionResult sameBits(const Outputs &actual, const Outputs &expected);
/// NaNs and infinities must match.
testing::AssertionResult near(const Values &actual, const Values &expected, double tolerance);
/// Within one rounding to `dtype`, plus `tolerance`.
testing::AssertionResult roundsNear(DType dtype, const Values &actual, const Values &expected,
                                    double tolerance);

struct Form {
  DType dtype;
  Layout layout;
};
std::ostream &operator<<(std::ostream &stream, const Form &form);

/// A test that runs for bf16, f16 and f32, on contiguous and strided tensors.
class FormTest : public testing::TestWithParam<Form> {
public:
  static std::vector<Form> forms();

protected:
  static DType dtype() { return GetParam().dtype; }
  static How how() { return {.layout = GetParam().layout}; }
};

#define KILN_TEST_EACH_FORM(Suite)                                                                 \
  class Suite : public FormTest {}; /* NOLINT(bugprone-macro-parentheses) */                       \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(FormTest::forms()),                          \
                           testing::PrintToStringParamName())

} // namespace kiln::test
