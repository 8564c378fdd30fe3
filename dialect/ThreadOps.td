// What the per-thread form has in place of tiles and tensors.

include "Enums.td"
include "Types.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kiln_CoordinateOp : Kiln_Op<"coordinate", [Pure]> {
  let summary = "One of the numbers that place a thread in its launch";
  let arguments = (ins Kiln_Coordinate:$kind);
  let results = (outs UI32:$result);
  let assemblyFormat = "$kind attr-dict";
}

def Kiln_ShuffleOp : Kiln_Op<"shuffle"> {
  let summary = "Reads values of any scalar types from another lane of the warp";
  let description = [{
    The source is this lane's number XOR `lane`, or `lane` itself, which is below 32.
  }];
  let arguments = (ins Kiln_ShuffleKind:$kind, UI32:$lane, Variadic<Kiln_Scalar>:$values);
  let results = (outs Variadic<Kiln_Scalar>:$results);
  let assemblyFormat = [{
    $kind $lane `,` $values attr-dict `:` type($values) `->` type($results)
  }];
  let hasVerifier = 1;
}

def Kiln_PackOp : Kiln_Op<"pack", [Pure]> {
  let summary = "Puts the bits of some values side by side in a word, the first lowest";
  let description = [{
    The elements have one type of 8 bits or more, and fill the word, an unsigned integer. Unlike
    `kiln.bitcast`, this moves a NaN as it is.
  }];
  let arguments = (ins Variadic<Kiln_Scalar>:$elements);
  let results = (outs Kiln_Scalar:$word);
  let assemblyFormat = "$elements attr-dict `:` type($elements) `to` type($word)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Kiln_UnpackOp : Kiln_Op<"unpack", [Pure]> {
  let summary = "The inverse of `kiln.pack`";
  let arguments = (ins Kiln_Scalar:$word);
  let results = (outs Variadic<Kiln_Scalar>:$elements);
  let assemblyFormat = "$word attr-dict `:` type($word) `to` type($elements)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

// One access moves 1, 2 or 4 adjacent values of one type, 8 bits wide or more, and at most 16 bytes
// in all. Its address is a multiple of that size. With a `tensor`, the address is an `i64` in that
// tensor's span; without, it is a `ui32` offset into shared memory. Nothing is touched where
// `predicate` is false.
defvar Kiln_Address = AnyTypeOf<[I64, UI32]>;

def Kiln_ReadOp : Kiln_Op<"read", [AttrSizedOperandSegments, MemoryEffects<[MemRead]>]> {
  let summary = "One load instruction";
  let description = [{
    `fallbacks` come with a predicate, and are the results where it is false. `invariant` says that
    nothing writes this memory during the launch.
  }];
  let arguments = (ins OptionalAttr<StrAttr>:$tensor, Kiln_Address:$address,
                       Optional<I1>:$predicate, Variadic<Kiln_Scalar>:$fallbacks,
                       UnitAttr:$invariant, UnitAttr:$stream);
  let results = (outs Variadic<Kiln_Scalar>:$values);
  let assemblyFormat = [{
    ($tensor^)? $address `:` type($address)
    (`if` $predicate^ `else` $fallbacks `:` type($fallbacks))? attr-dict `->` type($values)
  }];
  let hasVerifier = 1;
}

def Kiln_WriteOp : Kiln_Op<"write", [AttrSizedOperandSegments, MemoryEffects<[MemWrite]>]> {
  let summary = "One store instruction";
  let arguments = (ins OptionalAttr<StrAttr>:$tensor, Kiln_Address:$address,
                       Optional<I1>:$predicate, Variadic<Kiln_Scalar>:$values, UnitAttr:$stream);
  let assemblyFormat = [{
    ($tensor^)? $address `:` type($address) (`if` $predicate^)? `,` $values attr-dict `:`
    type($values)
  }];
  let hasVerifier = 1;
}

def Kiln_SendOp : Kiln_Op<"send", [MemoryEffects<[MemWrite]>]> {
  let summary = "A `kiln.write` of one value to the shared memory of block `rank` of the cluster";
  let arguments = (ins UI32:$rank, UI32:$address, I1:$predicate, Kiln_Scalar:$value);
  let assemblyFormat = "$address `of` $rank `if` $predicate `,` $value attr-dict `:` type($value)";
}

def Kiln_PrefetchOp : Kiln_Op<"prefetch"> {
  let summary = "Hints that a tensor's memory will soon be read";
  let description = [{ It is no access: the address may be anything, and nothing can observe it. }];
  let arguments = (ins I64:$address, I1:$predicate);
  let assemblyFormat = "$address `if` $predicate attr-dict";
}

def Kiln_UpdateOp : Kiln_Op<"update", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "One element of a `kiln.atomic`";
  let arguments = (ins Kiln_AtomicKind:$kind, StrAttr:$tensor, I64:$address, Kiln_Scalar:$value,
                       Optional<I1>:$predicate);
  let assemblyFormat = [{
    $kind $tensor $address (`if` $predicate^)? `,` $value attr-dict `:` type($value)
  }];
}

def Kiln_NoteOp : Kiln_Op<"note", [SameVariadicOperandSize]> {
  let summary = "Tells a checked run which elements an access of the source touches";
  let description = [{
    Instructions may read more than the source asked for, or be shared by several stores, so races
    are judged from these notes. Every thread of a program passes each note once for each time that
    the access runs. An element counts where its predicate is true: for a write, in one thread, and
    for a load, in every thread that holds a copy.

    A note of no tensor says instead which iteration of a spread loop follows: its one address is that
    number plus 1, or 0 once the loop has ended.
  }];
  let arguments = (ins Kiln_Effect:$effect, StrAttr:$tensor, Variadic<I64>:$addresses,
                       Variadic<I1>:$predicates);
  let assemblyFormat = "$effect $tensor `[` $addresses `]` `if` `[` $predicates `]` attr-dict";
}
