// The kernels of examples/kernels, against their definitions in f64.

#include "tests/language/Snippet.h"

#include <cmath>
#include <complex>
#include <filesystem>

namespace kiln::test {
namespace {

KILN_TEST_EACH_FORM(Examples);

/// The build copies them beside this program.
Module example(const std::string &name) {
  std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  return Module::fromFile(program.parent_path() / "example_kernels" / (name + ".kiln"));
}

constexpr double kEps = 0.01;

Values normalise(Values row, const Values &weight) {
  double squares = 0;
  for (double value : row)
    squares += value * value;
  for (size_t i = 0; i < row.size(); ++i)
    row[i] *= weight[i] / std::sqrt(squares / static_cast<double>(row.size()) + kEps);
  return row;
}

/// The derivative of `normalise(row, weight) . upstream` by each element of one of the two.
Values differentiate(Values row, Values weight, const Values &upstream, bool byWeight) {
  constexpr double kStep = 1e-5;
  Values gradient;
  for (double &value : byWeight ? weight : row) {
    double original = std::exchange(value, value + kStep);
    Values above = normalise(row, weight);
    value = original - kStep;
    Values below = normalise(row, weight);
    value = original;
    double &slope = gradient.emplace_back();
    for (size_t i = 0; i < row.size(); ++i)
      slope += (above[i] - below[i]) / (2 * kStep) * upstream[i];
  }
  return gradient;
}

TEST_P(Examples, RmsNormAndItsGradients) {
  constexpr int64_t kRows = 19, kWidth = 75, kGroup = 16;
  Array x = gaussian(dtype(), {kRows, kWidth}, 2, 1), weight = gaussian(dtype(), {kWidth}, 1, 2);
  Array upstream = gaussian(dtype(), {kRows, kWidth}, 1, 3);
  Call inputs = {{"x", x}, {"weight", weight}};
  Outputs forward =
      run(example("rmsnorm"), "forward", inputs + Call{{"eps", kEps}, {"rstd", present}}, how());
  Outputs backward = run(example("rmsnorm"), "backward",
                         inputs + Call{{"rstd", forward.at("rstd")}, {"grad_y", upstream}}, how());

  Values partial(2 * kWidth);
  for (int64_t row = 0; row < kRows; ++row) {
    EXPECT_TRUE(roundsNear(dtype(), forward.at("y").row(row),
                           normalise(x.row(row), weight.values()), 1e-5));
    EXPECT_TRUE(roundsNear(dtype(), backward.at("grad_x").row(row),
                           differentiate(x.row(row), weight.values(), upstream.row(row), false),
                           1e-5));
    Values byWeight = differentiate(x.row(row), weight.values(), upstream.row(row), true);
    for (int64_t i = 0; i < kWidth; ++i)
      partial[row / kGroup * kWidth + i] += byWeight[i];
  }
  EXPECT_TRUE(near(backward.at("grad_weight").values(), partial, 1e-4));
}

TEST_P(Examples, RopeTurnsEachPair) {
  constexpr int64_t kHeads = 11, kHalf = 20;
  const Values positions = {3, 0, 4};
  Array x = gaussian(dtype(), {3, kHeads, 2 * kHalf}, 1, 1);
  auto angleOf = [](double position, int64_t pair) {
    return position * std::pow(10000, -static_cast<double>(pair) / kHalf);
  };
  Values cosines, sines, expected = x.values();
  for (int position = 0; position < 5; ++position) {
    for (int64_t pair = 0; pair < kHalf; ++pair) {
      cosines.push_back(std::cos(angleOf(position, pair)));
      sines.push_back(std::sin(angleOf(position, pair)));
    }
  }
  for (int64_t head = 0; head < 3 * kHeads; ++head) {
    for (int64_t pair = 0; pair < kHalf; ++pair) {
      double &real = expected[head * 2 * kHalf + pair], &imaginary = (&real)[kHalf];
      std::complex turned =
          std::complex(real, imaginary) * std::polar(1.0, angleOf(positions[head / kHeads], pair));
      real = turned.real();
      imaginary = turned.imag();
    }
  }
  Call call = {{"x", x},
               {"position", list(DType::I64, positions)},
               {"cosines", Array(DType::F32, {5, kHalf}, cosines)},
               {"sines", Array(DType::F32, {5, kHalf}, sines)}};
  Array y = run(example("rope"), "", call, how()).at("y");
  EXPECT_TRUE(roundsNear(dtype(), y.values(), expected, 1e-6));
  How inPlace{.layout = how().layout, .checked = true, .inPlace = {{"y", "x"}}};
  EXPECT_TRUE(sameBits(run(example("rope"), "", call, inPlace).at("y"), y));
}

TEST_P(Examples, SwiGluGatesEachElement) {
  Array gate = gaussian(dtype(), {3, 2101}, 3, 1), up = gaussian(dtype(), {3, 2101}, 1, 2);
  Values expected = up.values();
  for (size_t i = 0; i < expected.size(); ++i)
    expected[i] *= gate[i] / (1 + std::exp(-gate[i]));
  Array y = run(example("swiglu"), "", {{"gate", gate}, {"up", up}}, how()).at("y");
  EXPECT_TRUE(roundsNear(dtype(), y.values(), expected, 2e-5));
}

TEST_P(Examples, TransposeMovesEachElement) {
  for (auto [rows, columns] : {std::pair<int64_t, int64_t>{70, 131}, {128, 64}}) {
    Array x = gaussian(dtype(), {rows, columns}, 1, 1), expected(dtype(), {columns, rows});
    for (int64_t i = 0; i < rows * columns; ++i)
      expected.bits[i % columns * rows + i / columns] = x.bits[i];
    EXPECT_TRUE(sameBits(run(example("transpose"), "", {{"x", x}}, how()).at("y"), expected));
  }
}

} // namespace
} // namespace kiln::test
