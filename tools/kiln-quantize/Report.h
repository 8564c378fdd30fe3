// What the program prints: its progress, each weight's error, and what it left alone.
#pragma once

#include "tools/kiln-quantize/Plan.h"

namespace kiln::quantize {

/// Redrawn in place on a terminal. In a log it takes a line for each tenth.
class ProgressBar {
public:
  explicit ProgressBar(int64_t total) : total(std::max<int64_t>(total, 1)) {}

  void advance(int64_t bytes);

private:
  int64_t percent() const { return 100 * done / total; }

  int64_t total;
  int64_t done = 0;
};

struct Measurement {
  std::string name;
  std::string shape;
  double squaredError = 0;
  double squaredNorm = 0;
};

/// To standard output, in the order of the names.
void printErrors(std::vector<Measurement> rows);

/// To standard error, with a line for each name. Nothing if there are no names.
void printRemark(Remark remark, const std::vector<std::string> &names);
void printRemarks(const Plan &plan);

} // namespace kiln::quantize
