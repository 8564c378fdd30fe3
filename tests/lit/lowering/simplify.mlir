// RUN: kiln-opt %s --simplify | FileCheck %s

!i = !kiln.tile<8xi64>
!t = !kiln.tensor<i64, 1>

// The product is made once, as a scalar, before the loop. The branch and the mask are known.
// CHECK-LABEL: @loop
// CHECK:      %[[SQUARE:.+]] = kiln.binary mul %N, %N : i64
// CHECK-NEXT: %[[TILE:.+]] = kiln.splat %[[SQUARE]]
// CHECK-NEXT: scf.for
// CHECK-NEXT:   kiln.store %{{.+}}[%[[TILE]]], %[[TILE]] {in_bounds}
// CHECK-NEXT: }
kiln.kernel @loop(%y: i64 address "y", %n: i64 extent "N") {
  %view = kiln.view out "y" %y shape[%n] strides[%n] : !t
  %true = kiln.constant true
  scf.for %at = %y to %n step %n : i64 {
    %ns = kiln.splat %n : !i
    %square = kiln.binary mul %ns, %ns : !i
    %again = kiln.binary mul %ns, %ns : !i
    %all = kiln.splat %true : !kiln.tile<8xi1>
    scf.if %true {
      kiln.store %view[%square], %again mask %all {in_bounds} : !t, !i
    } else {
      kiln.print ["never"]
    }
  }
}
