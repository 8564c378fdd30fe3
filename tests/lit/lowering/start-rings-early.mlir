// RUN: kiln-opt %S/Inputs/product.mlir --machine sm_90a --schedule pack=4 --plan-products --pipeline-products --order-programs --start-rings-early \
// RUN:   | FileCheck %s

// The first program's stages are filled before the loop over programs.
// CHECK:      scf.for
// CHECK-NEXT:   kiln.ring_claim
// CHECK:      scf.for
// CHECK-NOT:    kiln.ring_claim

// An iteration fills a stage of its own, or else one of the next program's, which it counts.
// CHECK:        %[[LOOP:.+]]:2 = scf.for {{.+}} iter_args(%{{.+}} = %{{.+}}, %[[AHEAD:.+]] = %
// CHECK-NEXT:     kiln.ring_take
// CHECK:          kiln.ring_claim
// CHECK:          kiln.compare lt %[[AHEAD]], %[[STOP:[0-9]+]]
// CHECK:          kiln.ring_claim
// CHECK:        scf.for %{{.+}} = %[[LOOP]]#1 to %[[STOP]]
// CHECK-NEXT:     kiln.ring_claim
// CHECK:        kiln.store
// CHECK-NEXT: } {kiln.programs}
