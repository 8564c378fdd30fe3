// Arithmetic, on scalars and on tiles of one shape. Each means just what the language says:
// integers wrap, floats follow IEEE 754 with no contraction, and nothing traps.

include "Enums.td"
include "Types.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kiln_ConstantOp : Kiln_Op<"constant", [ConstantLike, Pure,
                                           AllTypesMatch<["value", "result"]>]> {
  let summary = "A scalar constant";
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs Kiln_Scalar:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
}

def Kiln_PerElement : NativeOpTrait<"PerElement"> {
  let cppNamespace = "::kiln::ir";
}

class Kiln_ElementwiseOp<string mnemonic, list<Trait> traits = []>
    : Kiln_Op<mnemonic, !listconcat([Pure, Kiln_PerElement], traits)> {
  let results = (outs Kiln_Value:$result);
}

def Kiln_UnaryOp : Kiln_ElementwiseOp<"unary", [AllTypesMatch<["input", "result"]>]> {
  let summary = "A function of one value";
  let arguments = (ins Kiln_UnaryKind:$kind, Kiln_Value:$input);
  let assemblyFormat = "$kind $input attr-dict `:` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Kiln_BinaryOp : Kiln_ElementwiseOp<"binary", [AllTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = "A function of two values of one type";
  let description = [{
    `floor_div` and `mod` round down, and give 0 for a divisor of 0. A shift's count is read as
    unsigned, and the width or more shifts everything out; `shr` of a signed type copies the sign.
    `min` and `max` propagate NaN and put -0 below +0. `copysign` sees every NaN as positive.
  }];
  let arguments = (ins Kiln_BinaryKind:$kind, Kiln_Value:$lhs, Kiln_Value:$rhs);
  let assemblyFormat = "$kind $lhs `,` $rhs attr-dict `:` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Kiln_FmaOp : Kiln_ElementwiseOp<"fma", [AllTypesMatch<["a", "b", "c", "result"]>]> {
  let summary = "`a * b + c` of floats, rounded once";
  let arguments = (ins Kiln_Value:$a, Kiln_Value:$b, Kiln_Value:$c);
  let assemblyFormat = "operands attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Kiln_CompareOp : Kiln_ElementwiseOp<"compare", [
    AllTypesMatch<["lhs", "rhs"]>, Kiln_ShapedLike<"result", "lhs", Kiln_BoolType>]> {
  let summary = "Compares by the type's own order";
  let description = [{ With a NaN, only `ne` holds. False is below true. }];
  let arguments = (ins Kiln_Predicate:$predicate, Kiln_Value:$lhs, Kiln_Value:$rhs);
  let assemblyFormat = "$predicate $lhs `,` $rhs attr-dict `:` type($lhs)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Kiln_SelectOp : Kiln_ElementwiseOp<"select", [
    AllTypesMatch<["if_true", "if_false", "result"]>,
    Kiln_ShapedLike<"condition", "if_true", Kiln_BoolType>]> {
  let summary = "Chooses between two values of any element type";
  let arguments = (ins Kiln_Value:$condition, Kiln_Value:$if_true, Kiln_Value:$if_false);
  let assemblyFormat = "operands attr-dict `:` type($if_true)";
  let hasFolder = 1;
}

def Kiln_CastOp : Kiln_ElementwiseOp<"cast"> {
  let summary = "The language's one cast, between any two element types";
  let description = [{
    To a float, it rounds once, to nearest even. `f16` and `bf16` overflow to infinity; narrower
    floats saturate, and NaN becomes +6 in `f4E2M1FN`. A float becomes an integer by truncating and
    saturating, with NaN to 0. An integer becomes another by wrapping. To `i1` it is `input != 0`.
  }];
  let arguments = (ins Kiln_Value:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
  let hasFolder = 1;
}

def Kiln_BitcastOp : Kiln_ElementwiseOp<"bitcast"> {
  let summary = "Reads the bits as another type of the same width";
  let description = [{
    A NaN input is seen as the positive NaN with every other bit set. `f4E2M1FN` pairs with the low
    four bits of `ui8`: the high four are written as 0, and ignored when read.
  }];
  let arguments = (ins Kiln_Value:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `to` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}
