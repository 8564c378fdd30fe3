// RUN: kiln-opt %s --mask-accesses | FileCheck %s

!i = !kiln.tile<8xi64>
!t = !kiln.tensor<i64, 1>

// Both ends are tested, beside the user's own mask.
// CHECK-LABEL: @bounds
// CHECK:      %[[I:.+]] = kiln.iota
// CHECK:      %[[OWN:.+]] = kiln.splat %flag
// CHECK:      %[[LOW:.+]] = kiln.compare ge %[[I]],
// CHECK-NEXT: %[[N:.+]] = kiln.splat %N
// CHECK-NEXT: %[[HIGH:.+]] = kiln.compare lt %[[I]], %[[N]]
// CHECK-NEXT: %[[IN:.+]] = kiln.binary and %[[LOW]], %[[HIGH]]
// CHECK-NEXT: %[[MASK:.+]] = kiln.binary and %[[OWN]], %[[IN]]
// CHECK-NEXT: kiln.store %{{.+}}[%[[I]]], %[[I]] mask %[[MASK]] {in_bounds}
kiln.kernel @bounds(%y: i64 address "y", %n: i64 extent "N", %flag: i1 scalar "flag") {
  %view = kiln.view out "y" %y shape[%n] strides[%n] : !t
  %i = kiln.iota : !i
  %own = kiln.splat %flag : !kiln.tile<8xi1>
  kiln.store %view[%i], %i mask %own : !t, !i
}

// CHECK-LABEL: @gather
// CHECK-NOT:  kiln.assert
// CHECK:      %[[LOADED:.+]] = kiln.load
// CHECK:      kiln.assert {{.+}} out of range on axis 0 of 'x'", %[[LOADED]]
// CHECK:      kiln.load %{{.+}}[%[[LOADED]]] mask
kiln.kernel @gather(%x: i64 address "x", %n: i64 extent "N") attributes {checked} {
  %view = kiln.view in "x" %x shape[%n] strides[%n] : !t
  %i = kiln.iota : !i
  %j = kiln.load %view[%i] : !t, !i
  %k = kiln.load %view[%j] : !t, !i
}
