// RUN: kiln-opt %s --split-tails | FileCheck %s

!i = !kiln.tile<8xi64>
!t = !kiln.tensor<i64, 1>

// The tile is full if its last element, 7 past the start, is inside.
// CHECK-LABEL: @moving
// CHECK:      %[[MASK:.+]] = kiln.compare lt {{.+}} : !kiln.tile
// CHECK:      %[[SEVEN:.+]] = kiln.constant 7 : i64
// CHECK-NEXT: %[[LAST:.+]] = kiln.binary add %S, %[[SEVEN]]
// CHECK-NEXT: %[[FULL:.+]] = kiln.compare lt %[[LAST]], %N
// CHECK-NEXT: scf.if %[[FULL]]
// CHECK-NEXT:   %[[TRUE:.+]] = kiln.constant true
// CHECK-NEXT:   %[[ALL:.+]] = kiln.splat %[[TRUE]]
// CHECK-NEXT:   kiln.store {{.+}} mask %[[ALL]]
// CHECK-NEXT: } else {
// CHECK-NEXT:   kiln.store {{.+}} mask %[[MASK]]
// CHECK-NEXT: } {kiln.tail = "rare"}
kiln.kernel @moving(%y: i64 address "y", %n: i64 extent "N", %start: i64 extent "S") {
  %view = kiln.view out "y" %y shape[%n] strides[%n] : !t
  %i = kiln.iota : !i
  %starts = kiln.splat %start : !i
  %index = kiln.binary add %starts, %i : !i
  %bound = kiln.splat %n : !i
  %inside = kiln.compare lt %index, %bound : !i
  kiln.store %view[%index], %i mask %inside {in_bounds} : !t, !i
}

// One tile covers the axis, so every program may take the tail.
// CHECK-LABEL: @fixed
// CHECK: {kiln.tail = "common"}
kiln.kernel @fixed(%y: i64 address "y", %n: i64 extent "N") {
  %view = kiln.view out "y" %y shape[%n] strides[%n] : !t
  %i = kiln.iota : !i
  %bound = kiln.splat %n : !i
  %inside = kiln.compare lt %i, %bound : !i
  kiln.store %view[%i], %i mask %inside {in_bounds} : !t, !i
}
