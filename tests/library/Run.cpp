#include "tests/library/Run.h"

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <regex>
#include <sstream>

namespace kiln::test {
namespace {

constexpr size_t kGuardBytes = 256;
constexpr uint8_t kGap = 0xFF;
constexpr uint64_t kUnwritten = 0x5A5A5A5A5A5A5A5A;

/// An array in a device's memory, between guard bytes.
class Placed {
public:
  Placed(const Array &contents, Layout layout, Device device)
      : array(contents), strides(array.shape.size()), size(sizeOf(array.dtype)),
        origin(kGuardBytes + (layout == Layout::Padded ? size : 0)),
        buffer(device, origin + chooseStrides(layout) * size + kGuardBytes) {
    std::vector<uint8_t> bytes = image();
    buffer.write(bytes.data(), bytes.size());
  }

  Tensor tensor() const {
    return {static_cast<char *>(buffer.data()) + origin, array.dtype, array.shape, strides,
            buffer.device()};
  }

  /// Reads the memory back. Only the elements of an output may have changed.
  const Array &collect(const std::string &name, bool isOutput) {
    std::vector<uint8_t> bytes(buffer.size());
    buffer.read(bytes.data(), bytes.size());
    for (size_t i = 0; isOutput && i < array.bits.size(); ++i) {
      array.bits[i] = 0;
      std::memcpy(&array.bits[i], &bytes[offsetOf(i)], size);
    }
    EXPECT_TRUE(bytes == image()) << "a stray write, in or beside " << name;
    return array;
  }

private:
  /// Returns how many elements the array spans.
  size_t chooseStrides(Layout layout) {
    int64_t span = 1;
    for (size_t i = 0; layout != Layout::Broadcast && i < strides.size(); ++i) {
      size_t axis = layout == Layout::Transposed ? i : strides.size() - 1 - i;
      strides[axis] = span;
      span *= array.shape[axis] + (layout == Layout::Padded ? 3 : 0);
    }
    return span;
  }

  size_t offsetOf(size_t index) const {
    size_t offset = 0;
    for (size_t axis = strides.size(); axis-- > 0; index /= array.shape[axis])
      offset += index % array.shape[axis] * strides[axis];
    return origin + offset * size;
  }

  std::vector<uint8_t> image() const {
    std::vector<uint8_t> bytes(buffer.size(), kGap);
    for (size_t i = 0; i < array.bits.size(); ++i)
      std::memcpy(&bytes[offsetOf(i)], &array.bits[i], size);
    return bytes;
  }

  Array array;
  std::vector<int64_t> strides;
  size_t size;
  size_t origin;
  Buffer buffer;
};

Outputs launch(const Kernel &kernel, const Call &call, const How &how, Device device) {
  std::map<std::string, Placed> placed;
  std::map<std::string, Argument> named;
  auto bind = [&](const std::string &name, const Argument &value) {
    named.insert_or_assign(name, Argument(name, value));
  };
  auto place = [&](const std::string &name, const Array &array, Layout layout) {
    bind(name, placed.try_emplace(name, array, layout, device).first->second.tensor());
  };
  auto arguments = [&] {
    std::vector<Argument> result;
    result.reserve(named.size());
    for (const auto &[name, argument] : named)
      result.push_back(argument);
    return result;
  };

  for (const Given &given : call) {
    if (given.array)
      place(given.name, *given.array, given.layout.value_or(how.layout));
    else
      bind(given.name, given.value);
  }
  std::map<std::string, std::string> outputIn; // By the name under which its memory was placed.
  for (const TensorInfo &info : kernel.tensors(arguments())) {
    if (auto replaced = how.inPlace.find(info.name); replaced != how.inPlace.end()) {
      bind(info.name, placed.at(replaced->second).tensor());
      outputIn[replaced->second] = info.name;
    } else if (info.kind != Parameter::Kind::In) {
      outputIn[info.name] = info.name;
      if (info.kind == Parameter::Kind::Out) {
        Array blank(info.dtype, {info.shape.begin(), info.shape.end()});
        blank.bits.assign(blank.bits.size(), kUnwritten);
        place(info.name, blank, how.layout);
      }
    }
  }

  if (how.checked && !device.isCuda())
    EXPECT_EQ(kernel.launchChecked(arguments()), std::vector<std::string>());
  else
    kernel.launch(arguments());

  Outputs outputs;
  for (auto &[name, memory] : placed) {
    const Array &array = memory.collect(name, outputIn.contains(name));
    if (outputIn.contains(name))
      outputs[outputIn[name]] = array;
  }
  return outputs;
}

/// Launches the middle row by itself, for a kernel whose rows are the extent M.
void expectRowAloneAgrees(const Kernel &kernel, Call call, const How &how, Device device,
                          const Outputs &batch) {
  std::map<std::string, size_t> rowAxis;
  for (const Parameter &parameter : kernel.parameters())
    if (auto axis = std::ranges::find(parameter.shape, "M"); axis != parameter.shape.end())
      rowAxis[parameter.name] = axis - parameter.shape.begin();
  auto middleRow = [&](const std::string &name, const Array &array) {
    int64_t rows = array.shape[rowAxis.at(name)];
    return rows < 2 ? array : array.slice(rowAxis.at(name), rows / 2, rows / 2 + 1);
  };
  for (Given &given : call)
    if (given.array && rowAxis.contains(given.name))
      given.array = middleRow(given.name, *given.array);
  for (const auto &[name, alone] : launch(kernel, call, how, device)) {
    if (!rowAxis.contains(name))
      continue;
    EXPECT_TRUE(sameBits(alone, middleRow(name, batch.at(name)))) << name << " of a row alone";
  }
}

void expectSchedulesAgree(const Module &module, const std::string &name, const Call &call,
                          const How &how, const Outputs &expected) {
  const char *schedules = std::getenv("KILN_TEST_SCHEDULES");
  std::istringstream stream(schedules ? schedules : "");
  for (std::string schedule; stream >> schedule;) {
    try {
      const Kernel kernel = module.kernel(name, {.schedule = schedule});
      EXPECT_TRUE(sameBits(launch(kernel, call, how, Device::best()), expected)) << schedule;
    } catch (const Error &error) {
      // Every kernel of the library fits 4 warps.
      const bool hasFewWarps = std::regex_search(schedule, std::regex("warps=[12]\\b"));
      if (!hasFewWarps || !std::strstr(error.what(), "warps") || error.status() == Status::Bug)
        throw;
    }
  }
}

template <typename Matches>
testing::AssertionResult compare(const Values &actual, const Values &expected, Matches matches) {
  if (actual.size() != expected.size())
    return testing::AssertionFailure() << actual.size() << " elements, not " << expected.size();
  for (size_t i = 0; i < actual.size(); ++i)
    if (!(std::isnan(actual[i]) && std::isnan(expected[i])) && !matches(i))
      return testing::AssertionFailure()
             << "element " << i << " is " << actual[i] << ", not " << expected[i];
  return testing::AssertionSuccess();
}

} // namespace

Call operator+(Call first, const Call &second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Outputs run(const Module &module, const std::string &name, const Call &call, const How &how) {
  SCOPED_TRACE(name);
  Kernel kernel = module.kernel(name, {.warps = how.warps, .schedule = how.schedule});
  Device best = Device::best();
  Outputs outputs = launch(kernel, call, how, best);
  const auto gives = [&](const char *ending) {
    return std::ranges::any_of(call,
                               [&](const Given &given) { return given.name.ends_with(ending); });
  };
  if (best.isCuda() && how.sameOnCpu && !(gives("FAST") && gives("softcap"))) {
    EXPECT_TRUE(sameBits(outputs, launch(kernel, call, how, Device::cpu()))) << "against the CPU";
  }
  expectRowAloneAgrees(kernel, call, how, best, outputs);
  expectSchedulesAgree(module, name, call, how, outputs);
  return outputs;
}

Outputs run(const std::string &kernel, const Call &call, const How &how) {
  size_t dot = kernel.find('.');
  return run(Module::fromLibrary(kernel.substr(0, dot)), kernel.substr(dot + 1), call, how);
}

std::string refusal(const std::string &kernel, const Call &call) {
  try {
    run(kernel, call);
  } catch (const Error &error) {
    return error.what();
  }
  return "";
}

testing::AssertionResult sameBits(const Array &actual, const Array &expected) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape)
    return testing::AssertionFailure() << "the dtypes or the shapes differ";
  if (actual.bits == expected.bits)
    return testing::AssertionSuccess();
  return compare(actual.values(), expected.values(),
                 [&](size_t i) { return actual.bits[i] == expected.bits[i]; });
}

testing::AssertionResult sameBits(const Outputs &actual, const Outputs &expected) {
  for (const auto &[name, array] : expected)
    if (testing::AssertionResult result = sameBits(actual.at(name), array); !result)
      return result << ", in " << name;
  return testing::AssertionSuccess();
}

testing::AssertionResult near(const Values &actual, const Values &expected, double tolerance) {
  return compare(actual, expected, [&](size_t i) {
    return actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= tolerance;
  });
}

testing::AssertionResult roundsNear(DType dtype, const Values &actual, const Values &expected,
                                    double tolerance) {
  return compare(actual, expected, [&](size_t i) {
    return roundTo(dtype, expected[i] - tolerance) <= actual[i] &&
           actual[i] <= roundTo(dtype, expected[i] + tolerance);
  });
}

std::ostream &operator<<(std::ostream &stream, const Form &form) {
  constexpr std::array kLayoutNames = {"contiguous", "padded", "transposed"};
  return stream << nameOf(form.dtype) << "_" << kLayoutNames.at(static_cast<size_t>(form.layout));
}

std::vector<Form> FormTest::forms() {
  std::vector<Form> diagonal = {{DType::BF16, Layout::Contiguous},
                                {DType::F16, Layout::Padded},
                                {DType::F32, Layout::Transposed}};
  if (!std::getenv("KILN_TEST_FULL"))
    return diagonal;
  std::vector<Form> all;
  for (const Form &first : diagonal)
    for (const Form &second : diagonal)
      all.push_back({first.dtype, second.layout});
  return all;
}

} // namespace kiln::test
