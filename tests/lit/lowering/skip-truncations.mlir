// RUN: kiln-opt %s --skip-truncations | FileCheck %s

// CHECK-LABEL: @skipped
// CHECK:      {{[{]$}}
// CHECK-NEXT: kiln.cast %x : f32 to i32
// CHECK-NEXT: %[[NUDGED:.*]] = kiln.nudge %x : f32
// CHECK-NEXT: kiln.cast %[[NUDGED]] : f32 to ui8
// CHECK-NEXT: kiln.print
kiln.kernel @skipped(%x: f32 scalar "x") attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %0 = kiln.unary trunc %x : f32
  %1 = kiln.cast %0 : f32 to i32
  %2 = kiln.unary round_away %x : f32
  %3 = kiln.cast %2 : f32 to ui8
  kiln.print ["", "", ""], %1, %3 : i32, ui8
}

// A cast to `bool` or to a float does not truncate, and `floor` is not `trunc`.
// CHECK-LABEL: @kept
// CHECK:      {{[{]$}}
// CHECK-NEXT: %[[WHOLE:.*]] = kiln.unary trunc
// CHECK-NEXT: kiln.cast %[[WHOLE]] : f32 to i1
// CHECK-NEXT: kiln.cast %[[WHOLE]] : f32 to f16
// CHECK-NEXT: %[[FLOOR:.*]] = kiln.unary floor
// CHECK-NEXT: kiln.cast %[[FLOOR]] : f32 to i32
kiln.kernel @kept(%x: f32 scalar "x") attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %0 = kiln.unary trunc %x : f32
  %1 = kiln.cast %0 : f32 to i1
  %2 = kiln.cast %0 : f32 to f16
  %3 = kiln.unary floor %x : f32
  %4 = kiln.cast %3 : f32 to i32
  kiln.print ["", "", "", ""], %1, %2, %4 : i1, f16, i32
}
