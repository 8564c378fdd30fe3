include "mlir/IR/OpBase.td"

def Kiln_AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::kiln::ir";
  let description = [{
    Touches one element of a tensor for each element of its data. There is one `i64` index for each
    axis; the indices, the mask and the data are all scalars, or all tiles of one shape.

    An element is skipped where the mask is false or an index is out of range. `in_bounds` says
    that the mask alone decides, as it is false wherever an index is out of range.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::kiln::ir::ViewType>", "getTensor">,
    InterfaceMethod<"", "::mlir::OperandRange", "getIndices">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getIndicesMutable">,
    InterfaceMethod<"Null for a mask that is always true.", "::mlir::Value", "getMask">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getMaskMutable">,
    InterfaceMethod<"", "bool", "getInBounds">,
    InterfaceMethod<"", "void", "setInBounds", (ins "bool":$value)>,
    InterfaceMethod<"What is loaded or stored.", "::mlir::Value", "getData", (ins), "",
                    "return $_op.getValue();">,
  ];
  let extraClassDeclaration = [{
    ViewOp getView();
    /// The use of what is written. Null for a load.
    ::mlir::OpOperand *getWrittenData();
  }];
  let verify = "return ::kiln::ir::verifyAccess($_op);";
}
