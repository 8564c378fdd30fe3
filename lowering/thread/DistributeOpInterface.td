include "mlir/IR/OpBase.td"

def DistributeOpInterface : OpInterface<"DistributeOpInterface"> {
  let cppNamespace = "::kiln::lowering";
  let description = [{
    An operation that `distribute` can turn into the code of one thread. Every one must be.
  }];
  let methods = [
    InterfaceMethod<"Builds that code, and defines the registers of each result.",
                    "void", "distribute", (ins "::kiln::lowering::Distributor &":$thread)>,
  ];
}
