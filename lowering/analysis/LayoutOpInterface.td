include "mlir/IR/OpBase.td"

def LayoutOpInterface : OpInterface<"LayoutOpInterface"> {
  let cppNamespace = "::kiln::lowering";
  let description = [{
    All that `choose-layouts` knows of an operation that takes or gives tiles, or has regions.
  }];
  let methods = [
    InterfaceMethod<"Says which of its tiles must have one layout. Any other is on its own.",
                    "void", "tie", (ins "::kiln::lowering::LayoutTies &":$ties)>,
    InterfaceMethod<"Adds what it costs to the groups that the ties formed, times its `runs`.",
                    "void", "weigh", (ins "::kiln::lowering::LayoutGraph &":$graph, "double":$runs)>,
    InterfaceMethod<"The layout that an operand must have. It is converted if it has another.",
                    "::kiln::lowering::Layout", "demand",
                    (ins "::mlir::OpOperand &":$use,
                         "const ::kiln::lowering::LayoutChoice &":$choice)>,
    InterfaceMethod<"The layout of a result, once the operands have theirs.",
                    "::kiln::lowering::Layout", "supply",
                    (ins "::mlir::Value":$result, "const ::kiln::lowering::LayoutChoice &":$choice)>,
  ];
}
