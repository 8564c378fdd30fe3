// Keeps a caller's floating-point mode out of Kiln's arithmetic.
#pragma once

#include <cfenv>

namespace kiln::support {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing.
class DefaultFloatMode {
public:
  DefaultFloatMode() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved); }
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  DefaultFloatMode &operator=(const DefaultFloatMode &) = delete;

private:
  std::fenv_t saved;
};

} // namespace kiln::support
