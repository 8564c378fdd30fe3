// Loops whose iterations may run side by side, and the operations that they are lowered to.
//
// A *team* is the kernel's `warps`: the threads that hold one tile between them. A program may run
// on several teams, in one block or in a cluster. Each team runs all of the program, except that
// the iterations of a `kiln.spread` are dealt out among them, and that outside those the first team
// alone writes to tensors.

include "Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kiln_SpreadOp : Kiln_Op<"spread", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "A counted loop in 128 independent ways";
  let description = [{
    The block takes the iteration's number, from 0 to below `count`, and a scalar for each of
    `inits`. Iteration `i` belongs to way `i % 128`. A way starts from `inits`, and passes what each
    of its iterations yields to its next. Element `w` of a result is what way `w` ends with.

    No iteration touches an element of a tensor that another writes. These loops do not nest.

    ```mlir
    %sums = kiln.spread %count, %zero : (i64, f32) -> !kiln.tile<128xf32> {
    ^bb0(%i: i64, %sum: f32):
      kiln.yield %sum : f32
    }
    ```
  }];
  let arguments = (ins I64:$count, Variadic<Kiln_Scalar>:$inits);
  let results = (outs Variadic<Kiln_TileType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results) $region";
  let hasRegionVerifier = 1;
}

def Kiln_TeamOp : Kiln_Op<"team", [Pure]> {
  let summary = "This team's place among those of its program";
  let description = [{
    There are `2^bits` teams, at most 128, and this is number `index`. The first `kept_rounds`
    rounds fit in the buffers of the `kept` space.
  }];
  let results = (outs I64:$index, I64:$bits, I64:$kept_rounds);
  let assemblyFormat = "attr-dict";
}

def Kiln_PostOp : Kiln_Op<"post"> {
  let summary = "Writes one element of a `program` buffer, in every block of the program";
  let arguments = (ins Kiln_WrittenBuffer:$buffer, I64:$position, Kiln_Scalar:$value);
  let assemblyFormat = [{
    $buffer `[` $position `]` `,` $value attr-dict `:` qualified(type($buffer)) `,` type($value)
  }];
  let hasVerifier = 1;
}

def Kiln_KeepOp : Kiln_Op<"keep"> {
  let summary = "Writes a tile to this team's copy, for one round, of a `kept` buffer";
  let description = [{ It does nothing in a round that is not among the team's `kept_rounds`. }];
  let arguments = (ins Kiln_WrittenBuffer:$buffer, I64:$round, Kiln_TileType:$value);
  let assemblyFormat = [{
    $buffer `[` $round `]` `,` $value attr-dict `:` qualified(type($buffer)) `,`
    qualified(type($value))
  }];
  let hasVerifier = 1;
}

def Kiln_RecallOp : Kiln_Op<"recall"> {
  let summary = "Reads what `kiln.keep` wrote, in any layout";
  let arguments = (ins Kiln_ReadBuffer:$buffer, I64:$round);
  let results = (outs Kiln_TileType:$value);
  let assemblyFormat = [{
    $buffer `[` $round `]` attr-dict `:` qualified(type($buffer)) `,` qualified(type($value))
  }];
  let hasVerifier = 1;
}
