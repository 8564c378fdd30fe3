// Copies between tensors and shared memory that run while a program computes, in the tile form.
//
// A *ring* is a queue of stages. It is named by its *gates*, a buffer of `stages x 2` mbarriers that
// say when each stage is full and when it is empty. A buffer that is allocated `in` a ring has a copy
// for each stage. A stage goes through these operations, in this order, and stages in their own:
//
//     ring_claim     fetch, fetch_box     ring_send     ring_take     multiply     ring_free
//     `----------- the stage being filled --------'     `- the stage taken last -'  the oldest
//
// That order is all that keeps the copies and their readers apart: they get no barrier.

include "MemoryOps.td"
include "SharedOps.td"

def Kiln_RingOpenOp : Kiln_Op<"ring_open"> {
  let summary = "Makes a buffer the gates of an empty ring";
  let description = [{
    Each stage gets `box_bytes` from `kiln.fetch_box`, and with `gathers` some from `kiln.fetch`.
  }];
  let arguments = (ins Kiln_WrittenBuffer:$ring, I32Attr:$box_bytes, UnitAttr:$gathers);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
  let extraClassDeclaration = [{
    /// Null if `gates` are never opened.
    static RingOpenOp of(::mlir::Value gates);
    unsigned getStages();
  }];
  let hasVerifier = 1;
}

class Kiln_RingOp<string mnemonic, string what> : Kiln_Op<mnemonic, [Kiln_Queues]> {
  let summary = what;
  let arguments = (ins Kiln_ReadBuffer:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def Kiln_RingClaimOp : Kiln_RingOp<"ring_claim", "Waits until the next stage to fill is empty">;
def Kiln_RingSendOp : Kiln_RingOp<"ring_send", "Ends the copies of the stage being filled">;
def Kiln_RingTakeOp : Kiln_RingOp<"ring_take", "Waits until the next stage to read is full">;
def Kiln_RingFreeOp : Kiln_RingOp<"ring_free", "Says that the oldest stage taken has been read">;

def Kiln_FetchOp : Kiln_AccessOp<"fetch"> {
  let summary = "A `kiln.load` into the stage being filled, by `cp.async`";
  let description = [{
    `value` is zeros, which skipped elements get. Each 16 bytes of the buffer come from 16 aligned
    bytes of the tensor, and the mask skips only the last few of those, or all.
  }];
  let arguments = (ins Kiln_WrittenBuffer:$buffer, Arg<Kiln_ViewType, "", [MemRead]>:$tensor,
                       Variadic<Kiln_Value>:$indices, Kiln_TileType:$value,
                       Optional<Kiln_Value>:$mask, UnitAttr:$in_bounds);
  let assemblyFormat = "$buffer `:` qualified(type($buffer)) `from` " # placeFormat #
                       "(`mask` $mask^)? `other` $value" # typeFormat;
  let hasVerifier = 1;
}

// A *box* is a tile of adjacent rows and columns of a tensor. `origin` has its first element's index
// on each axis. The TMA moves it, in pieces of the size that `map` gives.

def Kiln_FetchBoxOp : Kiln_Op<"fetch_box"> {
  let summary = "Loads a box into the stage being filled, with zeros where it is out of range";
  let arguments = (ins Kiln_WrittenBuffer:$buffer, Arg<Kiln_ViewType, "", [MemRead]>:$tensor,
                       Variadic<I64>:$origin, Kiln_TensorMapAttr:$map);
  let assemblyFormat = [{
    $buffer `by` qualified($map) `from` $tensor `[` $origin `]` attr-dict `:`
    qualified(type($buffer)) `,` qualified(type($tensor))
  }];
  let hasVerifier = 1;
}

def Kiln_StoreBoxOp : Kiln_Op<"store_box"> {
  let summary = "Starts to store the part of a box that is in range; its origin is not negative";
  let description = [{
    The value takes `layout`, in which each warp holds whole pieces. They pass through `buffer`, of
    which each warp has a part to itself, and which this operation alone writes.
  }];
  let arguments = (ins Kiln_WrittenBuffer:$buffer, Arg<Kiln_ViewType, "", [MemWrite]>:$tensor,
                       Variadic<I64>:$origin, Kiln_TileType:$value, Kiln_TensorMapAttr:$map,
                       Kiln_LayoutAttr:$layout);
  let assemblyFormat = [{
    $tensor `[` $origin `]` `,` $value `in` qualified($layout) `by` qualified($map) `through` $buffer
    attr-dict `:` qualified(type($tensor)) `,` qualified(type($value)) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Kiln_DrainOp : Kiln_Op<"drain", [Kiln_Queues]> {
  let summary = "Waits until the boxes that this warp has stored have left shared memory";
  let description = [{ It is the same in both forms. A block must not end before it. }];
  let assemblyFormat = "attr-dict";
}
