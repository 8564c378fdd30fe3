// What a GPU's special function unit (MUFU) computes, to the bit.
//
// Each function is a quadratic in fixed point. The high bits of a 23-bit fraction pick a row of
// three coefficients, the low bits are the variable, and the sum is cut short and not rounded.
// Subnormal operands and results are 0. docs/numerics.md says which GPUs these have been held to.
#pragma once

namespace kiln::runtime::cpu {

/// `ex2.approx.ftz.f32`.
float approximateExp2(float x);
/// `lg2.approx.ftz.f32`.
float approximateLog2(float x);
/// `rcp.approx.ftz.f32`.
float approximateReciprocal(float x);

} // namespace kiln::runtime::cpu
