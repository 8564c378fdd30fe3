// Reductions and scans, and the steps that they are made of.

include "Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// The inputs have one shape. The combiner takes an element of each input from the lower index,
// then one of each from the higher, and yields one of each. It holds pure scalar code alone.
class Kiln_CombiningOp<string mnemonic, list<Trait> traits = []>
    : Kiln_Op<mnemonic, !listconcat([Pure, SingleBlock], traits)> {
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

// Lowering spells out the two operations above with the three below, one index bit at a time. These
// work on tiles with layouts, and never on a bit that is in warps. Each takes a tuple of tiles.

def Kiln_SplitOp : Kiln_Op<"split", [Pure, SameVariadicResultSize]> {
  let summary = "The elements whose flat index has some bit clear, and those that have it set";
  let description = [{
    The halves keep the order of the elements, and have the input's layout without that bit. If it
    was in lanes, two lanes now hold copies, unless the halves' layout has moved a register bit
    there. With `unordered`, a thread may get any pair the wrong way round.
  }];
  let arguments = (ins Variadic<Kiln_TileType>:$inputs, I32Attr:$bit, UnitAttr:$unordered);
  let results = (outs Variadic<Kiln_TileType>:$lower, Variadic<Kiln_TileType>:$higher);
  let assemblyFormat = [{
    $inputs `bit` $bit (`unordered` $unordered^)? attr-dict `:` qualified(type($inputs)) `->`
    qualified(type($lower)) `` custom<SameTypes>(ref(type($lower)), type($higher))
  }];
  let hasVerifier = 1;
}

def Kiln_JoinOp : Kiln_Op<"join", [Pure, SameVariadicOperandSize]> {
  let summary = "The inverse of a `kiln.split` that moves no register bit";
  let arguments = (ins Variadic<Kiln_TileType>:$lower, Variadic<Kiln_TileType>:$higher,
                       I32Attr:$bit);
  let results = (outs Variadic<Kiln_TileType>:$results);
  let assemblyFormat = [{
    $lower `with` $higher `bit` $bit attr-dict `:` qualified(type($lower))
    `` custom<SameTypes>(ref(type($lower)), type($higher)) `->` qualified(type($results))
  }];
  let hasVerifier = 1;
}

def Kiln_CombineOp : Kiln_CombiningOp<"combine", [SameVariadicOperandSize]> {
  let summary = "Applies a combiner to each pair of elements";
  let description = [{
    `along` is a mask of index bits. Where they are all clear, as at the start of a scan, nothing
    comes before an element, and the result is `higher`.
  }];
  let arguments = (ins Variadic<Kiln_TileType>:$lower, Variadic<Kiln_TileType>:$higher,
                       OptionalAttr<I32Attr>:$along);
  let assemblyFormat = [{
    $lower `with` $higher (`along` $along^)? attr-dict `:` qualified(type($results))
    `` custom<SameTypes>(ref(type($results)), type($lower))
    `` custom<SameTypes>(ref(type($results)), type($higher)) $combiner
  }];
}

def Kiln_YieldOp : Kiln_Op<"yield", [
    Pure, Terminator, ParentOneOf<["ReduceOp", "ScanOp", "CombineOp", "SpreadOp"]>]> {
  let summary = "Ends a combiner, or an iteration of a `kiln.spread`";
  let arguments = (ins Variadic<Kiln_Scalar>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}
