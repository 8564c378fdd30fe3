// Runs the kiln-quantize program on a small checkpoint.
#include "tests/library/Nvfp4Reference.h"
#include "tests/tensorfile/FileTest.h"
#include "tools/tensorfile/SafetensorsReader.h"
#include "tools/tensorfile/SafetensorsWriter.h"

#include <sys/wait.h>

#include <cstring>
#include <sstream>

namespace kiln::test {
namespace {

using tensorfile::HostTensor;
using testing::HasSubstr;

Array arrayOf(const HostTensor &tensor) {
  Array array(tensor.type().dtype, tensor.type().shape);
  for (size_t i = 0; i < array.bits.size(); ++i)
    std::memcpy(&array.bits[i], &tensor.bytes()[i * tensor.elementSize()], tensor.elementSize());
  return array;
}

class Quantize : public tensorfile::FileTest {
protected:
  void writeInput() {
    std::map<std::string, tensorfile::StoredType> types;
    for (const auto &[name, array] : input)
      types[name] = tensorfile::TensorType{array.dtype, array.shape};
    tensorfile::SafetensorsWriter writer(pathOf("in.safetensors"), types, {{"format", "pt"}});
    for (const auto &[name, array] : input) {
      HostTensor tensor({array.dtype, array.shape});
      std::span<std::byte> bytes = tensor.mutableBytes();
      for (size_t i = 0, size = tensor.elementSize(); i < array.bits.size(); ++i)
        std::memcpy(&bytes[i * size], &array.bits[i], size);
      writer.write(name, tensor);
    }
    writer.commit();
  }

  /// Returns the exit status, and leaves what was printed in `printed`.
  int quantize(const std::string &options = "") {
    writeInput();
    auto program = std::filesystem::canonical("/proc/self/exe").replace_filename("kiln-quantize");
    std::string command = "cd '" + folder + "' && '" + program.string() +
                          "' in.safetensors -o out.safetensors " + options + " >log 2>&1";
    int status = std::system(command.c_str()); // NOLINT(bugprone-command-processor)
    printed = (std::ostringstream() << std::ifstream(pathOf("log")).rdbuf()).str();
    return WEXITSTATUS(status);
  }

  Array output(const std::string &name) const {
    return arrayOf(tensorfile::SafetensorsReader(pathOf("out.safetensors")).read(name));
  }

  /// The values that a weight's three tensors stand for.
  Values restored(const std::string &name) const {
    Array codes = output(name), scales = output(name + "_scale");
    auto globalScale = static_cast<float>(output(name + "_scale_2")[0]);
    Values values(2 * codes.bits.size());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(decode(DType::F4E2M1, codes.bits[i / 2] >> i % 2 * 4 & 15)) *
                  (static_cast<float>(scales[i / 16]) * globalScale);
    return values;
  }

  /// Checks a weight's squared error, in the file and in the table, against a sum over its blocks.
  template <typename BlockError>
  void expectError(const std::string &name, BlockError blockError) const {
    Values exact = input.at(name).values(), values = restored(name);
    double globalAmax = largestFinite(exact);
    double expected = 0, error = 0, norm = 0;
    for (size_t i = 0; i < exact.size(); ++i) {
      expected += i % 16 ? 0 : blockError(std::span(exact).subspan(i, 16), globalAmax);
      error += std::pow(values.at(i) - exact[i], 2);
      norm += std::pow(exact[i], 2);
    }
    EXPECT_NEAR(error, expected, 1e-7 * expected) << name;
    double percent = std::stod(printed.substr(printed.find(']', printed.find(name)) + 1));
    EXPECT_NEAR(percent, 100 * std::sqrt(expected / norm), 1e-3) << name;
  }

  std::map<std::string, Array> input = {
      {"embed_tokens.weight", gaussian(DType::BF16, {5, 32}, 1, 1)},
      {"norm.weight", gaussian(DType::F32, {32}, 1, 2)},
      {"ragged.weight", gaussian(DType::F16, {4, 24}, 1, 3)},
      {"up.weight", gaussian(DType::BF16, {9, 48}, 0.02, 4)}};
  std::string printed;
};

TEST_F(Quantize, MaxCalibrationFollowsTheDefinitionAcrossSlabs) {
  // It is a little more than one slab, and its largest magnitude is in the second.
  Array &down = input["down.weight"] =
      stack(std::vector(1026, gaussian(DType::BF16, {4096}, 1, 5)));
  down.set(down.bits.size() - 1, 9);
  ASSERT_EQ(quantize(), 0) << printed;
  for (const char *name : {"down.weight", "up.weight"})
    expectError(name, [](std::span<const double> block, double globalAmax) {
      return Nvfp4Block(block, globalAmax, largestFinite(block)).squaredError;
    });
  for (const char *name : {"embed_tokens.weight", "norm.weight", "ragged.weight"})
    EXPECT_EQ(output(name).bits, input[name].bits) << name;
  EXPECT_THAT(printed, HasSubstr("####] 100%"));
}

TEST_F(Quantize, MseCalibrationReachesTheLeastError) {
  ASSERT_EQ(quantize("--calibration mse --keep ragged"), 0) << printed;
  for (const char *name : {"embed_tokens.weight", "up.weight"})
    expectError(name, leastSquaredError);
  EXPECT_EQ(output("up.weight_scale").dtype, DType::F8E4M3);
  EXPECT_EQ(output("up.weight_scale").shape, (std::vector<int64_t>{9, 3}));
  EXPECT_TRUE(output("up.weight_scale_2").shape.empty());
}

TEST_F(Quantize, FailsWithACauseAndNoFile) {
  EXPECT_EQ(quantize("--calibration best"), 2);
  EXPECT_EQ(quantize("--keep embed,up"), 1);
  EXPECT_THAT(printed, HasSubstr("has nothing to quantise"));
  input["up.weight_scale"] = scalar(1);
  EXPECT_EQ(quantize(), 1);
  EXPECT_THAT(printed, HasSubstr("already has a tensor named up.weight_scale"));
  EXPECT_FALSE(std::filesystem::exists(pathOf("out.safetensors")));
}

} // namespace
} // namespace kiln::test
