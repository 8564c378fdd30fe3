// The matrix product, and the form that lowering gives it once it has chosen the instructions.

include "Enums.td"
include "Types.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kiln_DotOp : Kiln_Op<"dot", [Pure, AllTypesMatch<["start", "result"]>]> {
  let summary = "`start + a @ b`, for tiles `[M, K]`, `[K, N]` and `[M, N]`";
  let description = [{
    An element takes its products in the rising order of K, and is +0 if it is zero.

    | Operands | Result | Each step |
    |---|---|---|
    | `bf16`, `f16` | `f32` | The machine's tensor cores, on 16 of K |
    | `f32` | `f32` | One `fma` |
    | `i8` | `i32` | Exact, and wraps |

    ```mlir
    %c = kiln.dot %a, %b, %zeros : !kiln.tile<64x32xbf16>, !kiln.tile<32x8xbf16>, !kiln.tile<64x8xf32>
    ```
  }];
  let arguments = (ins Kiln_TileType:$a, Kiln_TileType:$b, Kiln_TileType:$start);
  let results = (outs Kiln_TileType:$result);
  let assemblyFormat = [{
    operands attr-dict `:` qualified(type($a)) `,` qualified(type($b)) `,` qualified(type($result))
  }];
  let extraClassDeclaration = [{
    /// Empty for a type that is no operand's.
    static std::optional<DType> resultTypeFor(DType operands);
  }];
  let hasVerifier = 1;
}

def Kiln_MultiplyOp : Kiln_Op<"multiply", [
    AllTypesMatch<["start", "result"]>, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "A `kiln.dot` by one kind of instruction, with operands where that takes them";
  let description = [{
    Buffers are laid out as Panels.h says, and K fills whole instructions. `layout` is the one that
    the result will have. `number` is the product's place in lowering's report.

    By `wgmma` it only starts. Until a `kiln.settle` has waited for it, it may still read its buffers,
    and its result can go only to that, or round a loop to its own `start`.
  }];
  let arguments = (ins Kiln_Multiplier:$by, AnyTypeOf<[Kiln_TileType, Kiln_SharedType]>:$a,
                       Kiln_SharedType:$b, Kiln_TileType:$start, Kiln_LayoutAttr:$layout,
                       I32Attr:$number);
  let results = (outs Kiln_TileType:$result);
  let assemblyFormat = [{
    $by `in` qualified($layout) $a `,` $b `,` $start attr-dict `:` type($a) `,` qualified(type($b))
    `,` qualified(type($result))
  }];
  let extraClassDeclaration = [{
    ::llvm::SmallVector<::mlir::Value, 2> getBuffers();
  }];
  let hasVerifier = 1;
}

def Kiln_SettleOp : Kiln_Op<"settle", [AttrSizedOperandSegments, Kiln_Queues]> {
  let summary = "Waits for all but the latest `pending` products that `wgmma` has started";
  let description = [{
    `result` is `tile`, now safe to use. `buffers` are those that the products have finished with.
  }];
  let arguments = (ins Optional<Kiln_TileType>:$tile,
                       Arg<Variadic<Kiln_SharedType>, "", [MemRead]>:$buffers,
                       DefaultValuedOptionalAttr<I32Attr, "0">:$pending);
  let results = (outs Optional<Kiln_TileType>:$result);
  let assemblyFormat = [{
    ($tile^ `:` qualified(type($tile)) `->` qualified(type($result)))?
    (`reading` $buffers^ `:` qualified(type($buffers)))? (`pending` $pending^)? attr-dict
  }];
  let hasVerifier = 1;
}
