// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_90a --schedule pack=4 --plan-products --pipeline-products --order-programs --store-boxes \
// RUN:   | FileCheck %s
// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_90a --schedule pack=1 --plan-products --pipeline-products --order-programs --store-boxes \
// RUN:   | FileCheck %s --check-prefix=PLAIN
// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_90 --schedule pack=4 --plan-products --pipeline-products --order-programs --store-boxes \
// RUN:   | FileCheck %s --check-prefix=PLAIN

// M may be any number, so a row may end within 16 bytes.
// CHECK:      #kiln.tensor_map<"y", bytes 4, axes[1, 0], columns 32, rows 16>
// CHECK:      kiln.store_box
// CHECK-NEXT: } else {
// CHECK-NEXT:   kiln.store
// CHECK-NEXT: } {kiln.tail = "rare"}
// CHECK-NEXT: } {kiln.programs}
// CHECK-NEXT: kiln.drain

// PLAIN-NOT: kiln.store_box
// PLAIN:     kiln.store %
