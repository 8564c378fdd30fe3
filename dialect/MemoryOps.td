// Accesses to tensors, in the tile form.

#ifndef KILN_MEMORY_OPS_TD
#define KILN_MEMORY_OPS_TD

include "Enums.td"
include "Interfaces.td"
include "Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Kiln_AccessOp<string mnemonic, list<Trait> traits = []>
    : Kiln_Op<mnemonic, !listconcat(traits, [
        AttrSizedOperandSegments, Kiln_AccessOpInterface,
        Kiln_ShapedLike<"mask", "value", Kiln_BoolType, "!getMask() || std::equal_to<>()">])> {
  string placeFormat = "$tensor `[` $indices `]`";
  string typeFormat = [{
    attr-dict `:` qualified(type($tensor)) `,` type($value)
    `` custom<IndexTypes>(ref($indices), ref(type($value)), type($indices))
  }];
}

def Kiln_LoadOp : Kiln_AccessOp<"load", [
    OptionalTypesMatchWith<"other has the result's type", "value", "other", "$_self">]> {
  let summary = "Reads elements of a tensor";
  let description = [{
    A skipped element gives `other`, or zero. `stream` hints that the data is not needed again.

    ```mlir
    %z = kiln.load %x[%row, %cols] mask %m : !kiln.tensor<bf16, 2>, !kiln.tile<256xbf16>
    ```
  }];
  let arguments = (ins Arg<Kiln_ViewType, "", [MemRead]>:$tensor, Variadic<Kiln_Value>:$indices,
                       Optional<Kiln_Value>:$mask, Optional<Kiln_Value>:$other, UnitAttr:$stream,
                       UnitAttr:$in_bounds);
  let results = (outs Kiln_Value:$value);
  let assemblyFormat = placeFormat # "(`mask` $mask^)? (`other` $other^)?" # typeFormat;
}

def Kiln_StoreOp : Kiln_AccessOp<"store"> {
  let summary = "Writes elements of a tensor";
  let arguments = (ins Arg<Kiln_ViewType, "", [MemWrite]>:$tensor, Variadic<Kiln_Value>:$indices,
                       Kiln_Value:$value, Optional<Kiln_Value>:$mask, UnitAttr:$stream,
                       UnitAttr:$in_bounds);
  let assemblyFormat = placeFormat # "`,` $value (`mask` $mask^)?" # typeFormat;
}

def Kiln_AtomicOp : Kiln_AccessOp<"atomic"> {
  let summary = "Combines values into elements of 32 or 64 bits, each indivisibly";
  let description = [{
    The kinds mean what they do in `kiln.binary`. `add` of floats is the language's `unordered_add`.
  }];
  let arguments = (ins Kiln_AtomicKind:$kind, Arg<Kiln_ViewType, "", [MemRead, MemWrite]>:$tensor,
                       Variadic<Kiln_Value>:$indices, Kiln_Value:$value, Optional<Kiln_Value>:$mask,
                       UnitAttr:$in_bounds);
  let assemblyFormat = "$kind " # placeFormat # "`,` $value (`mask` $mask^)?" # typeFormat;
}

def Kiln_MergedStoreOp : Kiln_Op<"merged_store", [AttrSizedOperandSegments]> {
  let summary = "Several stores that together fill whole ranges of a tensor";
  let description = [{
    It means a `kiln.shared_scatter` of the values into a buffer of `2^n` ranges of `length` elements,
    where `n` counts `range_steps`, and then a `kiln.shared_copy` to the tensor.
  }];
  let arguments = (ins Arg<Kiln_ViewType, "", [MemWrite]>:$tensor, I64:$origin,
                       Variadic<I64>:$range_steps, Variadic<Kiln_TileType>:$values, I64Attr:$length,
                       TypedArrayAttrBase<DenseI64ArrayAttr, "places">:$places, UnitAttr:$stream);
  let assemblyFormat = [{
    $tensor `at` $origin `steps` `[` $range_steps `]` `,` $values attr-dict `:`
    qualified(type($tensor)) `,` qualified(type($values))
  }];
  let hasVerifier = 1;
}

def Kiln_BarrierOp : Kiln_Op<"barrier"> {
  let summary = "Waits for other threads, and orders their accesses to any memory";
  let description = [{
    In the tile form it holds all of a program's threads, or within a spread loop those of one team.
    In the per-thread form it holds its `scope`.
  }];
  let arguments = (ins DefaultValuedAttr<Kiln_Scope, "Scope::Block">:$scope);
  let assemblyFormat = "($scope^)? attr-dict";
}

#endif
