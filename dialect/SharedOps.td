// Shared memory, in the tile form: the way in which a program's warps pass data to each other.
//
// Each operation declares which buffer it reads or writes, and that is all that barriers are placed
// from. A buffer whose layout leaves out some index bits holds one *part* of its tile at a time: the
// elements whose flat index has the value `part` on those bits.

#ifndef KILN_SHARED_OPS_TD
#define KILN_SHARED_OPS_TD

include "Enums.td"
include "Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

defvar Kiln_ReadBuffer = Arg<Kiln_SharedType, "", [MemRead]>;
defvar Kiln_WrittenBuffer = Arg<Kiln_SharedType, "", [MemWrite]>;
defvar Kiln_Part = DefaultValuedOptionalAttr<I32Attr, "0">;

def Kiln_SharedAllocOp : Kiln_Op<"shared_alloc"> {
  let summary = "A buffer that lives until its last use, and starts with unknown contents";
  let description = [{
    `offset` is its place in its `space`, in bytes, and is absent until it is chosen. Only
    operations that read or write it may use the result, so a buffer is never carried by a loop.

    With a `ring` it has a copy for each stage; see RingOps.td. It starts at a multiple of `aligned`
    bytes, if that is given. A `lasting` one keeps its bytes until its block of operations ends.

    ```mlir
    %buffer = kiln.shared_alloc at 256 : !kiln.shared<8xf32, #kiln.shared_layout<[1, 2, 4]>>
    ```
  }];
  let arguments = (ins OptionalAttr<I32Attr>:$offset,
                       DefaultValuedAttr<Kiln_Space, "Space::Team">:$space,
                       Arg<Optional<Kiln_SharedType>, "", [MemRead]>:$ring,
                       OptionalAttr<I32Attr>:$aligned, UnitAttr:$lasting);
  let results = (outs Res<Kiln_SharedType, "", [MemAlloc]>:$buffer);
  let assemblyFormat = [{
    ($space^)? (`at` $offset^)? (`in` $ring^ `:` qualified(type($ring)))? attr-dict `:`
    qualified(type($buffer))
  }];
  let builders = [
    OpBuilder<(ins "SharedType":$type, CArg<"Space", "Space::Team">:$space), [{
      build($_builder, $_state, type, ::mlir::IntegerAttr(), space, ::mlir::Value(),
            ::mlir::IntegerAttr());
    }]>
  ];
  let extraClassDeclaration = [{
    /// Of all its copies.
    unsigned getBytes();
    unsigned getAlignment() { return getAligned().value_or(getType().getAlignment()); }
  }];
  let hasVerifier = 1;
}

def Kiln_SharedStoreOp : Kiln_Op<"shared_store"> {
  let summary = "Writes one part of a tile to a buffer of its shape";
  let description = [{
    With `box`, the buffer may be smaller, and takes what `kiln.slice` would take at those offsets.
  }];
  let arguments = (ins Kiln_WrittenBuffer:$buffer, Kiln_TileType:$value, Kiln_Part:$part,
                       OptionalAttr<DenseI64ArrayAttr>:$box);
  let assemblyFormat = [{
    $buffer (`part` $part^)? `,` $value (`box` $box^)? attr-dict `:` qualified(type($buffer)) `,`
    qualified(type($value))
  }];
  let hasVerifier = 1;
}

// Elements outside the part are those of `other`, or zero. So a chain of these gathers every part.
class Kiln_SharedReadOp<string mnemonic, dag operands, string operandFormat, list<Trait> traits = []>
    : Kiln_Op<mnemonic, !listconcat(traits, [
        OptionalTypesMatchWith<"other has the result's type", "value", "other", "$_self">])> {
  let arguments = !con((ins Kiln_ReadBuffer:$buffer), operands,
                       (ins Optional<Kiln_TileType>:$other, Kiln_Part:$part));
  let results = (outs Kiln_TileType:$value);
  let assemblyFormat = "$buffer " # operandFormat # [{
    (`part` $part^)? (`other` $other^)? attr-dict `:` qualified(type($buffer)) `,`
    qualified(type($value))
  }];
  let hasVerifier = 1;
}

def Kiln_SharedLoadOp : Kiln_SharedReadOp<"shared_load", (ins), ""> {
  let summary = "Reads the part that a buffer holds, in any layout";
}

def Kiln_SharedTakeOp : Kiln_SharedReadOp<"shared_take", (ins Kiln_TileType:$index, I32Attr:$axis),
    "`[` $index `]` `axis` $axis",
    [Kiln_ShapedLike<"index", "value", "::mlir::IntegerType::get($_self.getContext(), 64)">]> {
  let summary = "A `kiln.take` from the part that a buffer holds";
}

def Kiln_SharedScatterOp : Kiln_Op<"shared_scatter"> {
  let summary = "Fills a buffer with no layout from several tiles";
  let description = [{
    Each entry of `places` gives the position of a value's first element, and then what each bit of
    the value's flat index adds to it. No two elements have one position.
  }];
  let arguments = (ins Kiln_WrittenBuffer:$buffer, Variadic<Kiln_TileType>:$values,
                       TypedArrayAttrBase<DenseI64ArrayAttr, "places">:$places);
  let assemblyFormat = [{
    $buffer `,` $values attr-dict `:` qualified(type($buffer)) `,` qualified(type($values))
  }];
  let hasVerifier = 1;
}

def Kiln_SharedCopyOp : Kiln_Op<"shared_copy"> {
  let summary = "Writes all of a buffer with no layout to a tensor";
  let description = [{
    The buffer is `2^n` ranges of one length, where `n` counts `range_steps`. Range `r` is written
    `origin` elements after the tensor's first, plus the `range_steps` that the bits of `r` pick. It
    is in bounds.
  }];
  let arguments = (ins Kiln_ReadBuffer:$buffer, Arg<Kiln_ViewType, "", [MemWrite]>:$tensor,
                       I64:$origin, Variadic<I64>:$range_steps, UnitAttr:$stream);
  let assemblyFormat = [{
    $buffer `to` $tensor `at` $origin `steps` `[` $range_steps `]` attr-dict `:`
    qualified(type($buffer)) `,` qualified(type($tensor))
  }];
  let hasVerifier = 1;
}

#endif
