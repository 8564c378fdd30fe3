#ifndef KILN_TYPES_TD
#define KILN_TYPES_TD

include "Dialect.td"
include "mlir/IR/AttrTypeBase.td"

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

def Kiln_Scalar : Type<CPred<"::kiln::ir::isElementType($_self)">, "scalar">;
def Kiln_Value : AnyTypeOf<[Kiln_Scalar, Kiln_TileType], "scalar or tile">;

// Says that `target` has the shape and layout of `source`, with another element type.
class Kiln_ShapedLike<string target, string source, string element, string comparator =
                      "std::equal_to<>()">
    : TypesMatchWith<target # " is shaped like " # source, source, target,
                     "::kiln::ir::withElement($_self, " # element # ")", comparator>;

defvar Kiln_BoolType = "::mlir::IntegerType::get($_self.getContext(), 1)";

#endif
