// Casts and functions worked out from their definitions, in wider arithmetic. It also compiles as
// CUDA, for the sweep.
#pragma once

#include <kiln/kiln.h>

#include <cmath>

#ifdef __CUDACC__
#define KILN_ANYWHERE __host__ __device__ inline
using Real = double; // Holds every `f32`.
#else
#define KILN_ANYWHERE inline
using Real = long double; // Holds every value of every type.
#endif

namespace kiln::test {

inline constexpr std::array kTypes = {DType::Bool, DType::I8,     DType::I16,    DType::I32,
                                      DType::I64,  DType::U8,     DType::U16,    DType::U32,
                                      DType::U64,  DType::F16,    DType::BF16,   DType::F32,
                                      DType::F64,  DType::F8E4M3, DType::F8E5M2, DType::F4E2M1};

/// An integer type has no exponent bits, and its mantissa is all but its sign.
struct Encoding {
  int signBits, exponentBits, mantissaBits;
  double saturatesAt = 0;

  KILN_ANYWHERE int width() const { return signBits + exponentBits + mantissaBits; }
  KILN_ANYWHERE int bias() const { return (1 << (exponentBits - 1)) - 1; }
};

/// In the order of `kTypes`.
KILN_ANYWHERE Encoding encodingOf(DType dtype) {
  const Encoding table[] = {{0, 0, 1},   {1, 0, 7},      {1, 0, 15},       {1, 0, 31},
                            {1, 0, 63},  {0, 0, 8},      {0, 0, 16},       {0, 0, 32},
                            {0, 0, 64},  {1, 5, 10},     {1, 8, 7},        {1, 8, 23},
                            {1, 11, 52}, {1, 4, 3, 448}, {1, 5, 2, 57344}, {1, 2, 1, 6}};
  return table[static_cast<int>(dtype) - static_cast<int>(DType::Bool)];
}

KILN_ANYWHERE Real valueOf(uint64_t bits, DType dtype) {
  const Encoding e = encodingOf(dtype);
  const bool isNegative = e.signBits && (bits >> (e.width() - 1) & 1);
  const uint64_t mask = ~uint64_t{0} >> (64 - e.mantissaBits);
  const auto mantissa = static_cast<Real>(bits & mask);
  if (!e.exponentBits)
    return isNegative ? static_cast<Real>(static_cast<int64_t>(bits | ~mask)) : mantissa;

  const int top = (1 << e.exponentBits) - 1, field = static_cast<int>(bits >> e.mantissaBits) & top;
  const Real fraction = std::ldexp(mantissa, -e.mantissaBits);
  Real magnitude = std::ldexp(fraction + (field ? 1 : 0), (field ? field : 1) - e.bias());
  if (dtype == DType::F8E4M3 && magnitude > e.saturatesAt)
    magnitude = NAN;
  else if (field == top && e.exponentBits > 4)
    magnitude = fraction == 0 ? INFINITY : NAN;
  return isNegative ? -magnitude : magnitude;
}

/// The spacing of a float type's values around `x`.
KILN_ANYWHERE Real spacingAt(Real x, Encoding e) {
  const int exponent = x == 0 ? 1 - e.bias() : std::ilogb(x);
  return std::ldexp(Real{1}, (exponent > 1 - e.bias() ? exponent : 1 - e.bias()) - e.mantissaBits);
}

/// The language's cast, from anything but one integer type to another.
KILN_ANYWHERE Real castOf(Real x, DType to) {
  const Encoding e = encodingOf(to);
  if (to == DType::Bool)
    return x != 0 ? 1 : 0;
  if (!e.exponentBits) {
    const Real range = std::ldexp(Real{1}, e.mantissaBits);
    const Real clamped = std::fmax(std::fmin(x, range - 1), e.signBits ? -range : Real{0});
    return std::isnan(x) ? 0 : std::trunc(clamped) + 0;
  }
  if (std::isnan(x))
    return to == DType::F4E2M1 ? 6 : x;
  Real magnitude = std::fabs(x);
  if (!std::isinf(x))
    magnitude = std::rint(magnitude / spacingAt(x, e)) * spacingAt(x, e);
  if (e.saturatesAt != 0)
    magnitude = std::fmin(magnitude, static_cast<Real>(e.saturatesAt));
  else if (magnitude >= std::ldexp(Real{2}, e.bias()))
    magnitude = INFINITY;
  return std::copysign(magnitude, x);
}

KILN_ANYWHERE bool areSame(Real a, Real b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

enum class Function {
  Sqrt,
  Rsqrt,
  Exp,
  Exp2,
  Expm1,
  Log,
  Log2,
  Log1p,
  Tanh,
  Sigmoid,
  Erf,
  Sin,
  Cos
};

inline constexpr std::array kFunctionNames = {"sqrt", "rsqrt", "exp",   "exp2", "expm1",
                                              "log",  "log2",  "log1p", "tanh", "sigmoid",
                                              "erf",  "sin",   "cos"};

KILN_ANYWHERE double exactValue(Function function, double x) {
  switch (function) {
  case Function::Sqrt:
    return std::sqrt(x);
  case Function::Rsqrt:
    return 1 / std::sqrt(x);
  case Function::Exp:
  case Function::Exp2: {
    const double power = function == Function::Exp ? std::exp(x) : std::exp2(x);
    return power < 0x1p-126 ? 0 : power;
  }
  case Function::Expm1:
    return std::expm1(x);
  case Function::Log:
    return std::log(x);
  case Function::Log2:
    return std::log2(x);
  case Function::Log1p:
    return std::log1p(x);
  case Function::Tanh:
    return std::tanh(x);
  case Function::Sigmoid:
    return 1 / (1 + std::exp(-x));
  case Function::Erf:
    return std::erf(x);
  case Function::Sin:
    return std::sin(x);
  case Function::Cos:
    return std::cos(x);
  }
  return NAN;
}

inline double allowedUlps(Function function) { return function == Function::Sqrt ? 0.5 : 4; }

/// Infinite where a result that must be exact is not.
KILN_ANYWHERE double ulpsOff(Function function, float x, float result) {
  const double exact = exactValue(function, x);
  const auto rounded = static_cast<float>(exact);
  const bool mustBeExact = x == 0 || !std::isfinite(x) || exact == 0 || !std::isfinite(rounded) ||
                           (function == Function::Exp2 && x == std::floor(x)) ||
                           (function == Function::Log2 && x == std::ldexp(1.0, std::ilogb(x)));
  if (mustBeExact || !std::isfinite(result))
    return areSame(result, rounded) ? 0 : INFINITY;
  return std::fabs(result - exact) / static_cast<double>(spacingAt(exact, encodingOf(DType::F32)));
}

} // namespace kiln::test
