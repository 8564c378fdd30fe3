// RUN: kiln-opt %s --fuse-round-trips | FileCheck %s

// From `f64` there is one rounding, which an `f32` on the way would make two.
// CHECK-LABEL: @trips
// CHECK:      {{[{]$}}
// CHECK-NEXT: %[[FUSED:.*]] = kiln.round_to_f4 %x
// CHECK-NEXT: %[[CODE:.*]] = kiln.cast %w : f64 to f4E2M1FN
// CHECK-NEXT: %[[BACK:.*]] = kiln.cast %[[CODE]] : f4E2M1FN to f32
// CHECK-NEXT: kiln.print {{.*}}, %[[FUSED]], %[[BACK]]
kiln.kernel @trips(%x: f32 scalar "x", %w: f64 scalar "w")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %0 = kiln.cast %x : f32 to f4E2M1FN
  %1 = kiln.cast %0 : f4E2M1FN to f32
  %2 = kiln.cast %w : f64 to f4E2M1FN
  %3 = kiln.cast %2 : f4E2M1FN to f32
  kiln.print ["", "", ""], %1, %3 : f32, f32
}
