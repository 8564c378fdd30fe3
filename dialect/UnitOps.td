// The instructions of the tensor cores and of the copy engines, in the per-thread form. All of a
// warp's lanes run each together. Addresses in shared memory are `ui32` offsets, as in `kiln.read`.

include "Types.td"

// Tensor cores. A *cell* is 8 lines of 16 bytes. A warp holds one in a word of each lane: lane `l` has
// bytes `4 * (l % 4)` and up of line `l / 4`.

def Kiln_ReadCellsOp : Kiln_Op<"read_cells"> {
  let summary = "`ldmatrix`: reads 2 or 4 cells, where lane `l` points at line `l % 8` of cell `l / 8`";
  let description = [{ `transposed` takes each cell as 8 x 8 elements of 16 bits, and turns it. }];
  let arguments = (ins UI32:$address, UnitAttr:$transposed);
  let results = (outs Variadic<UI32>:$words);
  let assemblyFormat = "$address attr-dict `->` type($words)";
  let hasVerifier = 1;
}

defvar Kiln_Sums = Variadic<AnyTypeOf<[F32, I32]>>;

def Kiln_WarpMmaOp : Kiln_Op<"warp_mma", [AttrSizedOperandSegments]> {
  let summary = "`mma.sync`: one step of a product of 16 rows and 8 columns, over 32 bytes of K";
  let description = [{
    `a` is four cells: rows 0 to 7, then 8 to 15, and both again for the second half of K. `b` is two,
    whose lines are columns. Lane `l` has the sums of columns `2 * (l % 4)` and the next, in row `l / 4`
    and then in the row 8 below.
  }];
  let arguments = (ins TypeAttrOf<Kiln_Scalar>:$element, Variadic<UI32>:$a, Variadic<UI32>:$b,
                       Kiln_Sums:$starts);
  let results = (outs Kiln_Sums:$sums);
  let assemblyFormat = [{
    $element `[` $a `]` `[` $b `]` `[` $starts `]` attr-dict `:` type($starts) `->` type($sums)
  }];
  let hasVerifier = 1;
}

def Kiln_GroupMmaOp : Kiln_Op<"group_mma", [AttrSizedOperandSegments]> {
  let summary = "`wgmma`: starts a chain of steps, on four warps of 16 rows each";
  let description = [{
    There are `bands` of 64 rows, and the instructions go step by step, and within each band by band.
    A band's sums are those of a `kiln.warp_mma` for each 8 columns. With no `starts` they begin at 0.

    `b` is an address, and `b_panels` has an offset from it for each step. `a` is the same, with an
    offset for each instruction; or with no `a_panels` it is four cells for each.
  }];
  let arguments = (ins TypeAttrOf<Kiln_Scalar>:$element, Variadic<UI32>:$a, UI32:$b, Kiln_Sums:$starts,
                       OptionalAttr<Kiln_PanelsAttr>:$a_panels, Kiln_PanelsAttr:$b_panels,
                       I32Attr:$bands);
  let results = (outs Kiln_Sums:$sums);
  let assemblyFormat = [{
    $element `[` $a `]` $b (`from` $starts^ `:` type($starts))? attr-dict `->` type($sums)
  }];
  let hasVerifier = 1;
}

def Kiln_GroupWaitOp : Kiln_Op<"group_wait"> {
  let summary = "Waits for all but the latest `pending` chains, and gives back `sums`, now safe to use";
  let arguments = (ins Kiln_Sums:$sums, I32Attr:$pending);
  let results = (outs Kiln_Sums:$settled);
  let assemblyFormat = "$pending (`,` $sums^ `:` type($sums) `->` type($settled))? attr-dict";
  let hasVerifier = 1;
}

// A *gate* is an mbarrier: 8 bytes of shared memory. It *turns* once its `count` arrivals are in, with
// all the bytes that they announce, and then starts again.

def Kiln_GateInitOp : Kiln_Op<"gate_init"> {
  let summary = "Makes a gate that has not yet turned";
  let arguments = (ins UI32:$gate, I32Attr:$count, I1:$predicate);
  let assemblyFormat = "$gate `count` $count `if` $predicate attr-dict";
}

def Kiln_GateArriveOp : Kiln_Op<"gate_arrive"> {
  let summary = "One arrival for each lane; or one for the warp, which announces `bytes` of boxes";
  let arguments = (ins UI32:$gate, DefaultValuedOptionalAttr<I32Attr, "0">:$bytes);
  let assemblyFormat = "$gate (`bytes` $bytes^)? attr-dict";
}

def Kiln_GateFollowOp : Kiln_Op<"gate_follow"> {
  let summary = "One arrival for each lane, once the chunks that it has read so far have landed";
  let arguments = (ins UI32:$gate);
  let assemblyFormat = "$gate attr-dict";
}

def Kiln_GateWaitOp : Kiln_Op<"gate_wait"> {
  let summary = "Waits while the lowest bit of the gate's count of turns is `parity`";
  let arguments = (ins UI32:$gate, UI32:$parity);
  let assemblyFormat = "$gate `,` $parity attr-dict";
}

// Copies. Each only starts, and lands by the time that its gate turns.

def Kiln_ReadChunkOp : Kiln_Op<"read_chunk", [AttrSizedOperandSegments]> {
  let summary = "`cp.async`: fills 16 aligned bytes with `bytes` from a tensor, and then zeros";
  let description = [{
    Where `bytes` may be neither 0 nor 16, `end` is the address after the tensor's span. A GPU reads
    the chunk that holds it by the byte, since its tools take any `cp.async` to read all 16.
  }];
  let arguments = (ins StrAttr:$tensor, I64:$source, UI32:$address, UI32:$bytes,
                       Optional<I1>:$predicate, Optional<I64>:$end);
  let assemblyFormat = [{
    $tensor $source `,` $bytes `to` $address (`if` $predicate^)? (`end` $end^)? attr-dict
  }];
}

// Boxes go once for the whole warp. Their `origin` is in the order of the map's axes.

def Kiln_ReadBoxOp : Kiln_Op<"read_box"> {
  let summary = "Copies one box of a tensor map to shared memory, and counts its bytes at a gate";
  let arguments = (ins Kiln_TensorMapAttr:$map, Variadic<I32>:$origin, UI32:$address, UI32:$gate);
  let assemblyFormat = "qualified($map) `[` $origin `]` `to` $address `gate` $gate attr-dict";
  let hasVerifier = 1;
}

def Kiln_WriteBoxOp : Kiln_Op<"write_box"> {
  let summary = "Copies one box from shared memory, which must stay as it is until a `kiln.drain`";
  let arguments = (ins Kiln_TensorMapAttr:$map, Variadic<I32>:$origin, UI32:$address);
  let assemblyFormat = "qualified($map) `[` $origin `]` `from` $address attr-dict";
  let hasVerifier = 1;
}

def Kiln_AsyncFenceOp : Kiln_Op<"async_fence"> {
  let summary = "Orders this thread's accesses to shared memory with those of `wgmma` and the TMA";
  let assemblyFormat = "attr-dict";
}

// A ring's places change in many loops and branches, so they are variables and not values.

def Kiln_CursorOp : Kiln_Op<"cursor"> {
  let summary = "Reads one of the thread's numbered variables, which start at 0";
  let arguments = (ins I32Attr:$number);
  let results = (outs UI32:$value);
  let assemblyFormat = "$number attr-dict";
}

def Kiln_MoveCursorOp : Kiln_Op<"move_cursor"> {
  let summary = "Writes one of those variables";
  let arguments = (ins I32Attr:$number, UI32:$value);
  let assemblyFormat = "$number `to` $value attr-dict";
}
