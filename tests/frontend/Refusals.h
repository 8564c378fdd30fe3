// Programs that the front end must refuse, each with the whole text of its error.
#pragma once

#include "tests/frontend/Compiled.h"

namespace kiln::frontend::test {

struct Refusal {
  /// A `$` stands just before the place of the error, and is taken out.
  std::string source;
  std::string message;
  Specialization given = {};
};

std::vector<Refusal> syntaxRefusals();
std::vector<Refusal> signatureRefusals();
std::vector<Refusal> bodyRefusals();
std::vector<Refusal> recordRefusals();
std::vector<Refusal> limitRefusals();

} // namespace kiln::frontend::test
