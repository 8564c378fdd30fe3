// Functions of each element alone. Those that an extent or a shape may need fold constants.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Fold.h"

namespace kiln::frontend {
namespace {

using ast::Operator;
using ir::BinaryKind;
using ir::Predicate;
using ir::UnaryKind;

bool areNumbers(llvm::ArrayRef<Operand> operands) {
  return llvm::all_of(operands, [](const Operand &operand) { return operand.value.isNumber(); });
}

llvm::Expected<llvm::SmallVector<mlir::Value, 3>> operandsOf(const BuiltinCall &call,
                                                             Domain domain) {
  return toAlike(call.context, call.name, call.arguments, domain);
}

llvm::Expected<Value> emitUnary(const BuiltinCall &call, UnaryKind kind, Domain domain) {
  mlir::Value input = KILN_TRY(operandsOf(call, domain))[0];
  return call.builder().unary(kind, input);
}

llvm::Expected<Value> emitBinary(const BuiltinCall &call, BinaryKind kind, Domain domain) {
  auto values = KILN_TRY(operandsOf(call, domain));
  return call.builder().binary(kind, values[0], values[1]);
}

template <UnaryKind kKind, Domain kDomain = Domain::Single>
llvm::Expected<Value> unary(const BuiltinCall &call) {
  return emitUnary(call, kKind, kDomain);
}

template <BinaryKind kKind, Domain kDomain>
llvm::Expected<Value> binary(const BuiltinCall &call) {
  return emitBinary(call, kKind, kDomain);
}

llvm::Expected<Value> absolute(const BuiltinCall &call) {
  if (const double *number = call[0].value.as<double>())
    return std::abs(*number);
  if (call[0].value.isNumber())
    return exactInteger(call[0].value).abs();
  return emitUnary(call, UnaryKind::Abs, Domain::Numbers);
}

template <BinaryKind kKind>
llvm::Expected<Value> extreme(const BuiltinCall &call) {
  if (areNumbers(call.arguments))
    return foldExtreme(kKind == BinaryKind::Max, call[0].value, call[1].value);
  return emitBinary(call, kKind, Domain::Arithmetic);
}

llvm::Expected<Value> clamp(const BuiltinCall &call) {
  if (areNumbers(call.arguments))
    return foldExtreme(false, foldExtreme(true, call[0].value, call[1].value), call[2].value);
  auto values = KILN_TRY(operandsOf(call, Domain::Arithmetic));
  mlir::Value raised = call.builder().binary(BinaryKind::Max, values[0], values[1]);
  return call.builder().binary(BinaryKind::Min, raised, values[2]);
}

llvm::Expected<Value> where(const BuiltinCall &call) {
  const bool *known = call[0].value.as<bool>();
  if (known && areNumbers(call.arguments))
    return call[*known ? 1 : 2].value;
  mlir::Value condition = KILN_TRY(toAlike(call.context, call.name, call[0], Domain::Bool))[0];
  auto values = KILN_TRY(toAlike(call.context, call.name, {call[1], call[2]}, Domain::Any));
  values.insert(values.begin(), condition);
  KILN_TRY(broadcastTogether(call.context, call.name, values));
  return call.builder().select(values[0], values[1], values[2]);
}

llvm::Expected<Value> fusedMultiplyAdd(const BuiltinCall &call) {
  auto values = KILN_TRY(operandsOf(call, Domain::Floats));
  return mlir::Value(ir::FmaOp::create(call.builder(), values[0], values[1], values[2]));
}

llvm::Expected<Value> isNan(const BuiltinCall &call) {
  if (call[0].value.isNumber())
    return foldComparison(Operator::NotEqual, call[0].value, call[0].value);
  mlir::Value value = KILN_TRY(operandsOf(call, Domain::Floats))[0];
  return call.builder().compare(Predicate::Ne, value, value);
}

llvm::Expected<Value> isFinite(const BuiltinCall &call) {
  if (call[0].value.isNumber())
    return !call[0].value.as<double>() || std::isfinite(*call[0].value.as<double>());
  mlir::Value value = KILN_TRY(operandsOf(call, Domain::Floats))[0];
  ir::TileBuilder &builder = call.builder();
  mlir::Value infinity =
      emitConstant(call.context, std::numeric_limits<double>::infinity(), dtypeOf(value));
  mlir::Value magnitude = builder.unary(UnaryKind::Abs, value);
  return builder.compare(Predicate::Lt, magnitude, builder.splatLike(infinity, value.getType()));
}

llvm::Error checkInteger(Context &context, const Operand &operand) {
  return operand.value.as<llvm::APInt>() ? llvm::Error::success()
                                         : wrongKind(context, operand, "an integer");
}

llvm::Expected<Value> ceilingDivide(const BuiltinCall &call) {
  if (areNumbers(call.arguments)) {
    KILN_TRY(checkInteger(call.context, call[0]));
    KILN_TRY(checkInteger(call.context, call[1]));
    Value rest = KILN_TRY(foldBinary(call.context, Operator::Modulo, call[0], call[1], call.name));
    Value quotient =
        KILN_TRY(foldBinary(call.context, Operator::FloorDivide, call[0], call[1], call.name));
    return exactInteger(quotient) + exactInteger(rest).getBoolValue();
  }
  // Unlike `(a + b - 1) // b`, this holds for any signs and cannot wrap.
  auto values = KILN_TRY(operandsOf(call, Domain::Integers));
  ir::TileBuilder &builder = call.builder();
  mlir::Value quotient = builder.binary(BinaryKind::FloorDiv, values[0], values[1]);
  mlir::Value rest = builder.binary(BinaryKind::Mod, values[0], values[1]);
  return builder.add(quotient,
                     builder.cast(builder.compare(Predicate::Ne, rest, 0), dtypeOf(rest)));
}

llvm::Expected<Value> nextPowerOfTwo(const BuiltinCall &call) {
  if (call[0].value.typed())
    return call.context.error(call[0].text, Diag::NotConstant,
                              {excerpt(call[0].text), describe(call[0].value)});
  KILN_TRY(checkInteger(call.context, call[0]));
  llvm::APInt least =
      llvm::APIntOps::smax(exactInteger(call[0].value), llvm::APInt(kIntegerWidth, 1));
  if (least.ceilLogBase2() >= kMaxConstantBits)
    return call.context.error(call.text, Diag::ConstantTooLarge,
                              {excerpt(call.text), kMaxConstantBits});
  return llvm::APInt::getOneBitSet(kIntegerWidth, least.ceilLogBase2());
}

constexpr Builtin kBuiltins[] = {
    {"where", "condition a b", where},
    {"abs", "v", absolute},
    {"minimum", "a b", extreme<BinaryKind::Min>},
    {"maximum", "a b", extreme<BinaryKind::Max>},
    {"clamp", "v low high", clamp},
    {"copysign", "a b", binary<BinaryKind::CopySign, Domain::Floats>},
    {"fma", "a b c", fusedMultiplyAdd},
    {"floor", "v", unary<UnaryKind::Floor, Domain::Floats>},
    {"ceil", "v", unary<UnaryKind::Ceil, Domain::Floats>},
    {"trunc", "v", unary<UnaryKind::Trunc, Domain::Floats>},
    {"round_even", "v", unary<UnaryKind::RoundEven, Domain::Floats>},
    {"round_away", "v", unary<UnaryKind::RoundAway, Domain::Floats>},
    {"is_nan", "v", isNan},
    {"is_finite", "v", isFinite},
    {"cdiv", "a b", ceilingDivide},
    {"next_pow2", "n", nextPowerOfTwo},
    {"mul_hi", "a b", binary<BinaryKind::MulHi, Domain::Integers>},
    {"popcount", "v", unary<UnaryKind::Popcount, Domain::Integers>},
    {"clz", "v", unary<UnaryKind::Clz, Domain::Integers>},
    {"sqrt", "v", unary<UnaryKind::Sqrt, Domain::Floats>},
    {"rsqrt", "v", unary<UnaryKind::Rsqrt>},
    {"exp", "v", unary<UnaryKind::Exp>},
    {"exp2", "v", unary<UnaryKind::Exp2>},
    {"expm1", "v", unary<UnaryKind::Expm1>},
    {"log", "v", unary<UnaryKind::Log>},
    {"log2", "v", unary<UnaryKind::Log2>},
    {"log1p", "v", unary<UnaryKind::Log1p>},
    {"tanh", "v", unary<UnaryKind::Tanh>},
    {"sigmoid", "v", unary<UnaryKind::Sigmoid>},
    {"erf", "v", unary<UnaryKind::Erf>},
    {"sin", "v", unary<UnaryKind::Sin>},
    {"cos", "v", unary<UnaryKind::Cos>},
    {"approx_exp2", "v", unary<UnaryKind::ApproxExp2>},
    {"approx_log2", "v", unary<UnaryKind::ApproxLog2>},
    {"approx_tanh", "v", unary<UnaryKind::ApproxTanh>},
    {"approx_div", "a b", binary<BinaryKind::ApproxDiv, Domain::Single>},
};

} // namespace

llvm::ArrayRef<Builtin> elementwiseBuiltins() { return kBuiltins; }

} // namespace kiln::frontend
