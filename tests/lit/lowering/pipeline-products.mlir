// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_90a --schedule stages=3 --plan-products --pipeline-products \
// RUN:   | FileCheck %s
// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_80 --plan-products --pipeline-products \
// RUN:   | FileCheck %s --check-prefix=CHUNKS
// RUN: kiln-opt %S/Inputs/product.mlir --schedule stages=1 --plan-products --pipeline-products \
// RUN:   | FileCheck %s --check-prefix=PLAIN

// Two stages are filled before the loop. Each product runs on while the one before is waited for.
// CHECK:      kiln.ring_open {{.+}} {box_bytes = 16384 : i32} : !kiln.shared<3x2xui64>
// CHECK:      scf.for
// CHECK-NEXT:   kiln.ring_claim
// CHECK-COUNT-2: kiln.fetch_box
// CHECK-NEXT:   kiln.ring_send
// CHECK:      scf.for
// CHECK-NEXT:   kiln.ring_take
// CHECK-NEXT:   kiln.multiply wgmma
// CHECK-NEXT:   kiln.settle pending 1
// CHECK:        kiln.ring_free
// CHECK:        kiln.ring_claim
// CHECK:        scf.yield
// CHECK:      kiln.settle %{{.+}} reading
// CHECK:      kiln.ring_free
// CHECK-NOT:  kiln.load

// CHUNKS:      kiln.ring_open {{.+}} gathers
// CHUNKS-COUNT-4: kiln.fetch %
// CHUNKS:      kiln.ring_take
// CHUNKS-NEXT: kiln.multiply mma
// CHUNKS-NEXT: kiln.ring_free

// PLAIN-NOT: kiln.ring
// PLAIN-COUNT-2: kiln.load
