include "mlir/IR/OpBase.td"

def ExpandOpInterface : OpInterface<"ExpandOpInterface"> {
  let cppNamespace = "::kiln::lowering";
  let description = [{
    An operation that `expand-exchanges` may have to rewrite, since one thread's code cannot do it.
  }];
  let methods = [
    InterfaceMethod<"Whether it must be, in its layouts.", "bool", "needsExpanding",
                    (ins "unsigned":$warpBits)>,
    InterfaceMethod<"Builds operations that need no expanding, and returns the new results.",
                    "::llvm::SmallVector<::mlir::Value, 4>", "expand",
                    (ins "::kiln::lowering::ExchangeBuilder &":$builder)>,
  ];
}
