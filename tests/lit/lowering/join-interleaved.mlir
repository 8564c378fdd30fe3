// RUN: kiln-opt %s --join-interleaved | FileCheck %s

!i = !kiln.tile<64xi64>
!v = !kiln.tile<64xf32>
!t = !kiln.tensor<f32, 1>

// x[2i] and x[2i + 1] become one load. y[2i] and y[2i + 3] leave gaps, so they stay apart.
// CHECK-LABEL: @pairs
// CHECK:      %[[BOTH:.+]] = kiln.load {{.+}} !kiln.tile<64x2xf32>
// CHECK-NOT:  kiln.load
// CHECK:      kiln.slice %[[BOTH]] [0, 0]
// CHECK:      kiln.slice %[[BOTH]] [0, 1]
// CHECK-NOT:  kiln.load
// CHECK-COUNT-2: kiln.store {{.+}} !kiln.tile<64xf32>
kiln.kernel @pairs(%x: i64 address "x", %y: i64 address "y", %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %three = kiln.constant 3 : i64
  %from = kiln.view in "x" %x shape[%n] strides[%one] : !t
  %to = kiln.view out "y" %y shape[%n] strides[%one] : !t
  %i = kiln.iota : !i
  %ones = kiln.splat %one : !i
  %threes = kiln.splat %three : !i
  %even = kiln.binary add %i, %i : !i
  %odd = kiln.binary add %even, %ones : !i
  %far = kiln.binary add %even, %threes : !i
  %a = kiln.load %from[%even] : !t, !v
  %b = kiln.load %from[%odd] : !t, !v
  kiln.store %to[%even], %b : !t, !v
  kiln.store %to[%far], %a : !t, !v
}
