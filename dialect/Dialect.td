#ifndef KILN_DIALECT_TD
#define KILN_DIALECT_TD

include "mlir/IR/OpBase.td"

def Kiln_Dialect : Dialect {
  let name = "kiln";
  let cppNamespace = "::kiln::ir";
  let summary = "Tile kernels, and the per-thread programs that they become";
  let description = [{
    A kernel starts as operations on tiles. Lowering gives each tile a layout, then replaces it
    with the scalars that one thread holds. Elementwise operations and `scf` serve both forms.

    In the tile form a scalar has one value for the whole program, so every branch is taken by all
    of a program's threads together. The per-thread form keeps that true of each branch or loop
    that holds a shuffle or a barrier.

    The element types are `i1` (the language's `bool`), `i8` to `i64` (signed), `ui8` to `ui64`,
    `f32`, `f64`, and the storage types `f16`, `bf16`, `f8E4M3FN`, `f8E5M2` and `f4E2M1FN`.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect"];
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    void registerTypesAndAttributes();
  }];
}

class Kiln_Op<string mnemonic, list<Trait> traits = []> : Op<Kiln_Dialect, mnemonic, traits>;

#endif
