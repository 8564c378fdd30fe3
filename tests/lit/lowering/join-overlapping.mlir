// RUN: kiln-opt %s --join-overlapping | FileCheck %s

!i = !kiln.tile<256xi64>
!v = !kiln.tile<256xf32>
!t = !kiln.tensor<f32, 1>

// x[i - 3] and x[i] become runs of four, and a halo of two and one. x[i + 4] overlaps neither, and
// x[i + 1] has a mask of its own.
// CHECK-LABEL: @stencil
// CHECK:      kiln.load {{.+}} !kiln.tile<64x4xf32>
// CHECK:      kiln.load {{.+}} !kiln.tile<64x2xf32>
// CHECK:      kiln.load {{.+}} !kiln.tile<64x1xf32>
// CHECK-COUNT-2: kiln.load {{.+}} !kiln.tile<256xf32>
// CHECK-NOT:  kiln.load
kiln.kernel @stencil(%x: i64 address "x" multiple_of 16, %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %three = kiln.constant 3 : i64
  %from = kiln.view in "x" %x shape[%n] strides[%one] : !t
  %i = kiln.iota : !i
  %ones = kiln.splat %one : !i
  %threes = kiln.splat %three : !i
  %before = kiln.binary sub %i, %threes : !i
  %next = kiln.binary add %i, %ones : !i
  %far = kiln.binary add %next, %threes : !i
  %some = kiln.compare ne %i, %threes : !i
  %a = kiln.load %from[%before] : !t, !v
  %b = kiln.load %from[%i] : !t, !v
  %c = kiln.load %from[%far] : !t, !v
  %d = kiln.load %from[%next] mask %some : !t, !v
}
