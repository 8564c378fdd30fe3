// Operations that make tiles, or move elements within them.

include "Types.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kiln_IotaOp : Kiln_Op<"iota", [Pure]> {
  let summary = "An integer tile of each element's flat row-major index";
  let results = (outs Kiln_TileType:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Kiln_SplatOp : Kiln_Op<"splat", [
    Pure, TypesMatchWith<"the input is an element of the result", "result", "input",
                         "::kiln::ir::elementOf($_self)">]> {
  let summary = "A tile filled with one scalar";
  let arguments = (ins Kiln_Scalar:$input);
  let results = (outs Kiln_TileType:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($result))";
}

def Kiln_ToScalarOp : Kiln_Op<"to_scalar", [
    Pure, TypesMatchWith<"the result is an element of the input", "input", "result",
                         "::kiln::ir::elementOf($_self)">]> {
  let summary = "The element of a tile that has only one";
  let arguments = (ins Kiln_TileType:$input);
  let results = (outs Kiln_Scalar:$result);
  let assemblyFormat = "$input attr-dict `:` qualified(type($input))";
  let hasFolder = 1;
  let hasVerifier = 1;
}

// Each element of the result is a copy of one of the input's, at a place known when compiling.
class Kiln_RearrangeOp<string mnemonic, dag attributes = (ins), string attributeFormat = "">
    : Kiln_Op<mnemonic, [Pure]> {
  let arguments = !con((ins Kiln_TileType:$input), attributes);
  let results = (outs Kiln_TileType:$result);
  let assemblyFormat = "$input " # attributeFormat #
      " attr-dict `:` qualified(type($input)) `to` qualified(type($result))";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Kiln_ReshapeOp : Kiln_RearrangeOp<"reshape"> {
  let summary = "The same elements in the same row-major order, in another shape";
}

def Kiln_BroadcastOp : Kiln_RearrangeOp<"broadcast"> {
  let summary = "Stretches axes of size 1; the rank stays";
}

def Kiln_TransposeOp : Kiln_RearrangeOp<"transpose", (ins DenseI64ArrayAttr:$order), "$order"> {
  let summary = "Axis `i` of the result is axis `order[i]` of the input";
}

def Kiln_SliceOp : Kiln_RearrangeOp<"slice", (ins DenseI64ArrayAttr:$offsets), "$offsets"> {
  let summary = "A box of the input, each offset a multiple of the box's size; the rank stays";
}

def Kiln_ConvertLayoutOp : Kiln_RearrangeOp<"convert_layout"> {
  let summary = "The same tile in another layout";
}

def Kiln_TakeOp : Kiln_Op<"take", [Pure]> {
  let summary = "Picks elements along one axis by run-time indices";
  let description = [{
    `index` is a tile of `i64` with the result's shape, which is the input's on every other axis.
    An index out of range gives zero.
  }];
  let arguments = (ins Kiln_TileType:$input, Kiln_TileType:$index, I32Attr:$axis);
  let results = (outs Kiln_TileType:$result);
  let assemblyFormat = [{
    $input `[` $index `]` `axis` $axis attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

// The inputs have one shape. The combiner takes an element of each input from the lower index,
// then one of each from the higher, and yields one of each. It holds pure scalar code alone.
class Kiln_CombiningOp<string mnemonic> : Kiln_Op<mnemonic, [Pure, SingleBlock]> {
  let results = (outs Variadic<Kiln_TileType>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let hasRegionVerifier = 1;
}

def Kiln_ReduceOp : Kiln_CombiningOp<"reduce"> {
  let summary = "Combines the elements along some axes, which are left with size 1";
  let description = [{
    Each step removes one bit of the flat index, by combining the pairs that differ in it. Bits
    among the index's lowest three go first, upwards; then the rest, from the highest down.
    `any_order` says that no order of steps, or of a pair, could change the result's bits.

    ```mlir
    %sum = kiln.reduce %x axes [1] : (!kiln.tile<4x8xf32>) -> !kiln.tile<4x1xf32> {
    ^bb0(%lower: f32, %higher: f32):
      %0 = kiln.binary add %lower, %higher : f32
      kiln.yield %0 : f32
    }
    ```
  }];
  let arguments = (ins Variadic<Kiln_TileType>:$inputs, DenseI64ArrayAttr:$axes,
                       UnitAttr:$any_order);
  let assemblyFormat = [{
    $inputs `axes` $axes (`any_order` $any_order^)? attr-dict `:`
    functional-type($inputs, $results) $combiner
  }];
}

def Kiln_ScanOp : Kiln_CombiningOp<"scan"> {
  let summary = "An inclusive scan along one axis";
  let description = [{
    Element `i` is `((B1 + B2) + ...) + x[i]`. The `B` are the aligned power-of-two blocks that make
    up `[0, i)`, largest first, each combined as a balanced tree of adjacent pairs.
  }];
  let arguments = (ins Variadic<Kiln_TileType>:$inputs, I32Attr:$axis);
  let assemblyFormat = [{
    $inputs `axis` $axis attr-dict `:` functional-type($inputs, $results) $combiner
  }];
}

def Kiln_YieldOp : Kiln_Op<"yield", [Pure, Terminator, ParentOneOf<["ReduceOp", "ScanOp"]>]> {
  let summary = "Ends a combiner";
  let arguments = (ins Variadic<Kiln_Scalar>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
