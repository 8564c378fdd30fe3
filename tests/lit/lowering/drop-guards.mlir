// RUN: kiln-opt %s --drop-guards | FileCheck %s

// CHECK-LABEL: @both_clamps
// CHECK:      %[[BOUNDED:.*]] = kiln.binary max
// CHECK-NEXT: kiln.unguarded exp2 %[[BOUNDED]]
kiln.kernel @both_clamps(%x: f32 scalar "x") attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %floor = kiln.constant -127.0 : f32
  %0 = kiln.unary abs %x : f32
  %1 = kiln.unary neg %0 : f32
  %2 = kiln.binary max %1, %floor : f32
  %3 = kiln.unary exp2 %2 : f32
  kiln.print ["", ""], %3 : f32
}

// CHECK-LABEL: @one_clamp
// CHECK:      {{[{]$}}
// CHECK-NEXT: %[[MAGNITUDE:.*]] = kiln.unary abs
// CHECK-NEXT: %[[LIMIT:.*]] = kiln.constant 8.900000e+01 : f32
// CHECK-NEXT: %[[CLAMPED:.*]] = kiln.binary min %[[MAGNITUDE]], %[[LIMIT]]
// CHECK-NEXT: kiln.unguarded exp %[[CLAMPED]]
kiln.kernel @one_clamp(%x: f32 scalar "x") attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %0 = kiln.unary abs %x : f32
  %1 = kiln.unary exp %0 : f32
  kiln.print ["", ""], %1 : f32
}

// 1e-38 is subnormal, and a `min` sets no floor.
// CHECK-LABEL: @logarithms
// CHECK: kiln.unguarded log2
// CHECK: kiln.unary log2
// CHECK: kiln.unary log %
// CHECK: kiln.unary exp2 %x
kiln.kernel @logarithms(%x: f32 scalar "x") attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %normal = kiln.constant 1.0e-37 : f32
  %subnormal = kiln.constant 1.0e-38 : f32
  %0 = kiln.binary max %normal, %x : f32
  %1 = kiln.unary log2 %0 : f32
  %2 = kiln.binary max %x, %subnormal : f32
  %3 = kiln.unary log2 %2 : f32
  %4 = kiln.binary min %x, %normal : f32
  %5 = kiln.unary log %4 : f32
  %6 = kiln.unary exp2 %x : f32
  kiln.print ["", "", "", "", ""], %1, %3, %5, %6 : f32, f32, f32, f32
}
