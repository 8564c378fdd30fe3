// RUN: kiln-opt %s --schedule unroll=4 --unroll-loops | FileCheck %s
// RUN: kiln-opt %s --unroll-loops | FileCheck %s --check-prefix=ROLLED

// Four iterations at a time start only while the fourth, 24 further on, exists.
// CHECK:      %[[AHEAD:.+]] = kiln.constant 24 : i64
// CHECK-NEXT: %[[STOP:.+]] = kiln.binary sub %N, %[[AHEAD]]
// CHECK-NEXT: %[[STEP:.+]] = kiln.constant 32 : i64
// CHECK-NEXT: %[[FIRST:.+]]:2 = scf.for {{.+}} to %[[STOP]] step %[[STEP]]
// CHECK-COUNT-4: kiln.load
// CHECK-NOT:  kiln.load
// CHECK:      scf.for %{{.+}} = %[[FIRST]]#1 to %N {{.+}} = %[[FIRST]]#0)
// CHECK:        kiln.load

// ROLLED: kiln.load
// ROLLED-NOT: kiln.load

!i = !kiln.tile<8xi64>
!t = !kiln.tensor<i64, 1>

kiln.kernel @sum(%x: i64 address "x", %n: i64 extent "N") {
  %zero = kiln.constant 0 : i64
  %eight = kiln.constant 8 : i64
  %view = kiln.view in "x" %x shape[%n] strides[%n] : !t
  %i = kiln.iota : !i
  %total = scf.for %start = %zero to %n step %eight iter_args(%sum = %i) -> !i : i64 {
    %index = kiln.splat %start : !i
    %value = kiln.load %view[%index] : !t, !i
    %next = kiln.binary add %sum, %value : !i
    scf.yield %next : !i
  }
  %positive = kiln.cast %total : !i to !kiln.tile<8xi1>
  kiln.assert %positive : !kiln.tile<8xi1>, "used"
}
