// All that code rests on, in words, for those who launch it without Kiln's own checks.
#pragma once

#include "runtime/jit/HeaderText.h"
#include "runtime/jit/Request.h"
#include "runtime/launch/Binding.h"

namespace kiln::runtime {

struct Premises {
  /// `given` is what the caller chose, before anything was guessed or filled in.
  Premises(const Request &request, const Choices &given, const HeaderText &header);

  /// The code is right for any launch in which all of these hold.
  std::vector<std::string> assumptions;
  /// One for each constant whose value is a guess.
  std::vector<std::string> warnings;

private:
  void addConstant(const Request &request, const Choices &given,
                   const support::Parameter &constant);
  void addOverlaps(const Request &request);
};

} // namespace kiln::runtime
