// What the passes of lowering/scalar write in a per-thread program. No source asks for these: each
// is a cheaper way to what some elementwise operations give, and has one meaning on every device.

include "Enums.td"
include "Types.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kiln_DivideAllOp : Kiln_Op<"divide_all", [Pure, AttrSizedOperandSegments]> {
  let summary = "Divides several values by one, to IEEE's bits, for the price of about one division";
  let description = [{
    The short way, through one reciprocal, is closed to a *tiny* numerator: one whose magnitude is
    above 0 and below `kTiny`. `none_tiny` takes the place of the operation's own test for those. It
    may be false for no reason, which costs time. If it is wrongly true, a quotient may be any `f32`.
  }];
  let arguments = (ins Variadic<F32>:$numerators, F32:$divisor, Optional<I1>:$none_tiny);
  let results = (outs Variadic<F32>:$quotients);
  let assemblyFormat = [{
    $numerators `by` $divisor (`none_tiny` $none_tiny^)? attr-dict `:` type($quotients)
  }];
  let extraClassDeclaration = [{
    static constexpr float kTiny = 0x1p-60F;
  }];
  let hasVerifier = 1;
}

// A *pair* is two `f16` or two `bf16` in a word, as `kiln.pack` lays them. A NaN that these
// operations give may have any NaN's pattern.

def Kiln_Half : TypeAttrOf<AnyTypeOf<[F16, BF16]>>;

def Kiln_PairAbsOp : Kiln_Op<"pair_abs", [Pure]> {
  let summary = "The magnitude of each half";
  let arguments = (ins Kiln_Half:$half, UI32:$pair);
  let results = (outs UI32:$result);
  let assemblyFormat = "$pair attr-dict `:` $half";
}

def Kiln_PairExtremeOp : Kiln_Op<"pair_extreme", [Pure]> {
  let summary = "The `min` or `max` of two pairs, half by half";
  let description = [{
    It puts -0 below +0. A NaN wins, unless `skips_nan`, when it loses to any number.
  }];
  let arguments = (ins Kiln_BinaryKind:$kind, Kiln_Half:$half, UI32:$lhs, UI32:$rhs,
                       UnitAttr:$skips_nan);
  let results = (outs UI32:$result);
  let assemblyFormat = "$kind $lhs `,` $rhs attr-dict `:` $half";
  let hasVerifier = 1;
}

def Kiln_PairReduceOp : Kiln_Op<"pair_reduce", [Pure]> {
  let summary = "The `min` or `max` of one pair's halves, chosen as by `kiln.pair_extreme`";
  let arguments = (ins Kiln_BinaryKind:$kind, UI32:$pair, UnitAttr:$skips_nan);
  let results = (outs AnyTypeOf<[F16, BF16]>:$result);
  let assemblyFormat = "$kind $pair attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Kiln_PairCompareOp : Kiln_Op<"pair_compare", [Pure]> {
  let summary = "Sets all the bits of each half for which `kiln.compare` holds, and clears the rest";
  let arguments = (ins Kiln_Predicate:$predicate, Kiln_Half:$half, UI32:$lhs, UI32:$rhs);
  let results = (outs UI32:$mask);
  let assemblyFormat = "$predicate $lhs `,` $rhs attr-dict `:` $half";
  let extraClassDeclaration = [{
    static bool existsFor(DType half, const Features &features);
  }];
}

def Kiln_CastPackOp : Kiln_Op<"cast_pack", [Pure]> {
  let summary = "Casts each input to `element`, and puts the results side by side, the first lowest";
  let description = [{
    There are at least two inputs, and they fill the word, an unsigned integer. The element is a
    storage float, with eight to a word if it is `f4E2M1FN`, or `i8` or `ui8`, with up to four.
  }];
  let arguments = (ins TypeAttrOf<Kiln_Scalar>:$element, Variadic<F32>:$inputs);
  let results = (outs Kiln_Scalar:$word);
  let assemblyFormat = "$inputs attr-dict `as` $element `to` type($word)";
  let extraClassDeclaration = [{
    /// Whether a machine with these features casts `count` values at once.
    static bool existsFor(DType element, size_t count, const Features &features);
  }];
  let hasVerifier = 1;
}

def Kiln_RoundToF4Op : Kiln_Op<"round_to_f4", [Pure]> {
  let summary = "Casts to `f4E2M1FN` and back, without making the code between";
  let arguments = (ins F32:$input);
  let results = (outs F32:$result);
  let assemblyFormat = "$input attr-dict";
}

def Kiln_NudgeOp : Kiln_Op<"nudge", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Adds the float just below one half, with the input's sign";
  let description = [{
    The sum reaches the next integer only from a tie or above, so its `trunc` is the input's
    `round_away`.
  }];
  let arguments = (ins AnyTypeOf<[F32, F64]>:$input);
  let results = (outs AnyTypeOf<[F32, F64]>:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}
