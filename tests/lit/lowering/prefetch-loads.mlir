// RUN: kiln-opt %s --schedule stages=2 --prefetch-loads | FileCheck %s
// RUN: kiln-opt %s --schedule stages=3 --prefetch-loads | FileCheck %s --check-prefix=DEEP
// RUN: kiln-opt %s --schedule stages=1 --prefetch-loads | FileCheck %s --check-prefix=PLAIN

// Each load is under a test that its iteration exists.
// CHECK:      %[[FIRST:.+]] = scf.if
// CHECK:        kiln.load
// CHECK:      scf.for {{.+}} iter_args(%[[SUM:.+]] = %{{.+}}, %[[CURRENT:.+]] = %[[FIRST]])
// CHECK:        %[[NEXT:.+]] = scf.if
// CHECK:          kiln.load
// CHECK:        } else {
// CHECK-NOT:    kiln.load
// CHECK:        %[[NEW_SUM:.+]] = kiln.binary add %[[SUM]], %[[CURRENT]]
// CHECK-NEXT:   scf.yield %[[NEW_SUM]], %[[NEXT]]

// Two loads start before the loop. It takes three iterations at a time, so no tile changes registers.
// DEEP-COUNT-2: kiln.load
// DEEP:      %[[STEP:.+]] = kiln.constant 24 : i64
// DEEP-NEXT: scf.for {{.+}} step %[[STEP]]
// DEEP-COUNT-3: kiln.load
// DEEP-NOT:  kiln.load

// PLAIN-NOT: scf.if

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
