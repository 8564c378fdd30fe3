#ifndef KILN_TYPES_TD
#define KILN_TYPES_TD

include "Dialect.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kiln_LayoutAttr : AttrDef<Kiln_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Which register, lane and warp holds each element of a tile; see Layout.h";
  let parameters = (ins OptionalArrayRefParameter<"unsigned">:$registers,
                        ArrayRefParameter<"unsigned">:$lanes,
                        OptionalArrayRefParameter<"unsigned">:$warps);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Kiln_TileType : TypeDef<Kiln_Dialect, "Tile"> {
  let mnemonic = "tile";
  let summary = "tile";
  let description = [{
    A small array that one program holds. Each axis is a power of two, so an element's flat
    row-major index is its coordinates' bits side by side. The layout is absent until it is chosen.

    ```mlir
    !kiln.tile<4x256x8xf32>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType,
                        OptionalParameter<"LayoutAttr">:$layout);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::llvm::ArrayRef<int64_t>":$shape,
                                        "::mlir::Type":$elementType,
                                        CArg<"LayoutAttr", "{}">:$layout), [{
      return $_get(elementType.getContext(), shape, elementType, layout);
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Kiln_ViewType : TypeDef<Kiln_Dialect, "View"> {
  let mnemonic = "tensor";
  let summary = "tensor";
  let description = [{
    A shaped view of the caller's memory, made by `kiln.view`.

    ```mlir
    !kiln.tensor<bf16, 2>
    ```
  }];
  let parameters = (ins "::mlir::Type":$elementType, "unsigned":$rank);
  let assemblyFormat = "`<` $elementType `,` $rank `>`";
  let genVerifyDecl = 1;
}

def Kiln_SharedLayoutAttr : AttrDef<Kiln_Dialect, "SharedLayout"> {
  let mnemonic = "shared_layout";
  let summary = "Where a buffer keeps each element of a tile; see SharedLayout.h";
  let description = [{
    An element's position is the XOR of the `offsets` of the bits that are set in its flat index. A
    bit whose offset is 0 is left out. The other `n` bits fill the positions below `2^n`.
  }];
  let parameters = (ins OptionalArrayRefParameter<"unsigned">:$offsets);
  let extraClassDeclaration = [{
    unsigned getUnstoredBits() const;
  }];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Kiln_SharedType : TypeDef<Kiln_Dialect, "Shared"> {
  let mnemonic = "shared";
  let summary = "shared buffer";
  let description = [{
    An array in the memory that a block's threads share, made by `kiln.shared_alloc`. With a layout
    it has a tile's shape. With none it has any shape, in row-major order.

    ```mlir
    !kiln.shared<2x4xf32, #kiln.shared_layout<[1, 2, 5]>>
    !kiln.shared<4352xui8>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType,
                        OptionalParameter<"SharedLayoutAttr">:$layout);
  let extraClassDeclaration = [{
    /// The number of elements that it holds at one time.
    int64_t getCapacity() const;
    unsigned getBytes() const;
    /// Enough for the widest instruction that fits in it.
    unsigned getAlignment() const;
  }];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Kiln_TensorMapAttr : AttrDef<Kiln_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "How the TMA sees a tensor; see TensorMap.h";
  let parameters = (ins StringRefParameter<>:$tensor, "unsigned":$elementBytes,
                        ArrayRefParameter<"unsigned">:$axes, "unsigned":$columns, "unsigned":$rows);
  let assemblyFormat = [{
    `<` $tensor `,` `bytes` $elementBytes `,` `axes` `[` $axes `]` `,` `columns` $columns `,`
    `rows` $rows `>`
  }];
}

def Kiln_PanelsAttr : AttrDef<Kiln_Dialect, "Panels"> {
  let mnemonic = "panels";
  let summary = "How `wgmma` finds an operand in shared memory; see Panels.h";
  let description = [{ Its lines run along K, unless it is `transposed`. All sizes are in bytes. }];
  let parameters = (ins "unsigned":$line, "unsigned":$panel, "bool":$transposed,
                        ArrayRefParameter<"unsigned">:$offsets);
  let assemblyFormat = [{
    `<` `line` $line `,` `panel` $panel `,` `transposed` $transposed `,` `[` $offsets `]` `>`
  }];
}

// The work that a thread has started and not yet waited for. An effect on it keeps an operation in
// its place, and asks for no barrier.
def Kiln_Queue : Resource<"::kiln::ir::Queue">;
defvar Kiln_Queues = MemoryEffects<[MemWrite<Kiln_Queue>]>;

def Kiln_Scalar : Type<CPred<"::kiln::ir::isElementType($_self)">, "scalar">;
def Kiln_Value : AnyTypeOf<[Kiln_Scalar, Kiln_TileType], "scalar or tile">;

// Says that `target` has the shape and layout of `source`, with another element type.
class Kiln_ShapedLike<string target, string source, string element, string comparator =
                      "std::equal_to<>()">
    : TypesMatchWith<target # " is shaped like " # source, source, target,
                     "::kiln::ir::withElement($_self, " # element # ")", comparator>;

defvar Kiln_BoolType = "::mlir::IntegerType::get($_self.getContext(), 1)";

#endif
