#include "tools/kiln-quantize/Report.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/raw_ostream.h"

#include <cmath>

namespace kiln::quantize {
namespace {

/// A longer list has `*` for the numbers of layers and experts.
constexpr size_t kLongestList = 100;

std::string withoutNumbers(StringRef name) {
  Components components = componentsOf(name);
  std::ranges::replace_if(components, isNumber, "*");
  return llvm::join(components, ".");
}

} // namespace

void ProgressBar::advance(int64_t bytes) {
  constexpr int64_t kWidth = 40;
  int64_t before = percent();
  done += bytes;
  bool redraws = llvm::errs().is_displayed();
  if (redraws ? percent() == before : percent() / 10 == before / 10)
    return;
  llvm::errs() << llvm::formatv("[{0,-40}] {1,3}%", std::string(percent() * kWidth / 100, '#'),
                                percent())
               << (redraws && done < total ? '\r' : '\n');
}

void printErrors(std::vector<Measurement> rows) {
  std::ranges::sort(rows, {}, &Measurement::name);
  Measurement all{"all quantised weights", ""};
  size_t width = all.name.size();
  for (const Measurement &row : rows) {
    all.squaredError += row.squaredError;
    all.squaredNorm += row.squaredNorm;
    width = std::max(width, row.name.size());
  }
  rows.push_back(all);
  auto print = [&](const std::string &name, const std::string &shape, const std::string &error) {
    llvm::outs() << llvm::left_justify(name, width)
                 << llvm::formatv("  {0,-16}  {1,14}\n", shape, error);
  };
  print("tensor", "shape", "relative error");
  for (const Measurement &row : rows) {
    double error = row.squaredError == 0 ? 0 : std::sqrt(row.squaredError / row.squaredNorm);
    print(row.name, row.shape, llvm::formatv("{0:P3}", error));
  }
  llvm::outs().flush();
}

void printRemark(Remark remark, const std::vector<std::string> &names) {
  if (names.empty())
    return;
  llvm::errs() << "kiln-quantize: " << (remark.isWarning ? "warning: " : "") << remark.text
               << ":\n";
  std::map<std::string, int> counts;
  for (const std::string &name : names)
    ++counts[names.size() > kLongestList ? withoutNumbers(name) : name];
  for (const auto &[name, count] : counts)
    llvm::errs() << "  " + name + (count > 1 ? " (" + std::to_string(count) + ")\n" : "\n");
}

void printRemarks(const Plan &plan) {
  for (const auto &[remark, names] : plan.remarks)
    printRemark(remark, names);
}

} // namespace kiln::quantize
