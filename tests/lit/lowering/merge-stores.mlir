// RUN: kiln-opt %s --merge-stores | FileCheck %s

!i = !kiln.tile<128xi64>
!v = !kiln.tile<128xf32>
!t = !kiln.tensor<f32, 1>

// y[2i] and y[2i + 1] fill 256 elements. z[2i] and z[2i + 3] leave gaps.
// CHECK-LABEL: @pairs
// CHECK:      kiln.merged_store {{.+}} {length = 256 : i64, places =
// CHECK-SAME:   [array<i64: 0, 2, 4, 8, 16, 32, 64, 128>, array<i64: 1, 2, 4, 8, 16, 32, 64, 128>]}
// CHECK-NOT:  merged_store
// CHECK-COUNT-2: kiln.store
// CHECK-NOT:  store
kiln.kernel @pairs(%y: i64 address "y", %z: i64 address "z", %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %three = kiln.constant 3 : i64
  %filled = kiln.view out "y" %y shape[%n] strides[%one] : !t
  %gappy = kiln.view out "z" %z shape[%n] strides[%one] : !t
  %i = kiln.iota : !i
  %v = kiln.cast %i : !i to !v
  %ones = kiln.splat %one : !i
  %threes = kiln.splat %three : !i
  %even = kiln.binary add %i, %i : !i
  %odd = kiln.binary add %even, %ones : !i
  %far = kiln.binary add %even, %threes : !i
  kiln.store %filled[%even], %v {in_bounds} : !t, !v
  kiln.store %filled[%odd], %v {in_bounds} : !t, !v
  kiln.store %gappy[%even], %v {in_bounds} : !t, !v
  kiln.store %gappy[%far], %v {in_bounds} : !t, !v
}
