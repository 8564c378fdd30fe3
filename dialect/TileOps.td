// Operations that make tiles, or move elements within them.

include "Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kiln_IotaOp : Kiln_Op<"iota", [Pure]> {
  let summary = "An integer tile of each element's flat row-major index";
  let results = (outs Kiln_TileType:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Kiln_TableOp : Kiln_Op<"table", [Pure]> {
  let summary = "A tile of constants, which are given in row-major order";
  let arguments = (ins ArrayAttr:$values);
  let results = (outs Kiln_TileType:$result);
  let assemblyFormat = "$values attr-dict `:` qualified(type($result))";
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

def Kiln_Rearranges : NativeOpTrait<"Rearranges"> {
  let cppNamespace = "::kiln::ir";
}

// Each element of the result is a copy of one of the input's, at a place known when compiling.
class Kiln_RearrangeOp<string mnemonic, dag attributes = (ins), string attributeFormat = "">
    : Kiln_Op<mnemonic, [Pure, Kiln_Rearranges]> {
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
