#include "tests/language/Snippet.h"

namespace kiln::test {
namespace {

constexpr const char *kDriver = R"(
kernel drive(out y: f64[COUNT], zero: i64, const COUNT: i64):
    grid(1)
    results = main(zero)
    at = 0
    for k in unroll(len(results)):
        value = f64(results[k])
        size = 1
        for axis in unroll(len(value.shape)):
            size *= value.shape[axis]
        store(y[at + arange(size)], reshape(value, [size]))
        at += size
    assert at == COUNT, "the test expects another number of values"
)";

} // namespace

Outputs runSource(const std::string &source, const Call &call, const How &how) {
  return run(Module::fromString(source), "", call, how);
}

testing::AssertionResult gives(const std::string &source, const Values &expected) {
  Outputs outputs =
      runSource(source + kDriver, {{"zero", 0}, {"COUNT", expected.size()}}, {.checked = true});
  return sameBits(outputs.at("y"), list(DType::F64, expected));
}

testing::AssertionResult computes(const std::string &body, const Values &expected) {
  std::string source = "def main(zero):\n  ";
  for (char c : body)
    source += c == '\n' ? "\n  " : std::string(1, c);
  return gives(source + "\n", expected);
}

} // namespace kiln::test
