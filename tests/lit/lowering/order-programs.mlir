// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_90a --schedule stages=8 --plan-products --pipeline-products --order-programs \
// RUN:   | FileCheck %s
// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_90a --schedule stages=2 --plan-products --pipeline-products --order-programs \
// RUN:   | FileCheck %s --check-prefix=BANDS
// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_90a --schedule pack=4 --plan-products --pipeline-products --order-programs \
// RUN:   | FileCheck %s --check-prefix=PACKED

// Eight stages leave an SM room for one block, which then takes one program after another.
// CHECK:      persistent_blocks = 132
// CHECK:      %[[BLOCK:[a-z_0-9]+]], %{{.+}} = kiln.grid %[[BLOCKS:[0-9]+]],
// CHECK-NEXT: scf.for %{{.+}} = %[[BLOCK]] to %{{.+}} step %[[BLOCKS]]
// CHECK:        kiln.store
// CHECK-NEXT: } {kiln.programs}

// The square root of 132 SMs is 11, so a band has 8 rows.
// BANDS-NOT: persistent_blocks
// BANDS:     %[[HEIGHT:.+]] = kiln.constant 8 : ui32
// BANDS:     kiln.binary min %{{.+}}, %[[HEIGHT]]
// BANDS-NOT: kiln.programs

// PACKED: pack = 4
// PACKED: } {kiln.programs}
