// RUN: kiln-opt %s --fuse-butterflies | FileCheck %s

// CHECK-LABEL: @either_way
// CHECK:      {{[{]$}}
// CHECK-NEXT: %[[PLUS:.*]] = kiln.constant 1.0
// CHECK-NEXT: %[[MINUS:.*]] = kiln.constant -1.0
// CHECK-NEXT: %[[SIGN:.*]] = kiln.select %c, %[[PLUS]], %[[MINUS]]
// CHECK-NEXT: %[[FIRST:.*]] = kiln.fma %a, %[[SIGN]], %b
// CHECK-NEXT: %[[MINUS:.*]] = kiln.constant -1.0
// CHECK-NEXT: %[[PLUS:.*]] = kiln.constant 1.0
// CHECK-NEXT: %[[SIGN:.*]] = kiln.select %c, %[[MINUS]], %[[PLUS]]
// CHECK-NEXT: %[[SECOND:.*]] = kiln.fma %a, %[[SIGN]], %b
// CHECK-NEXT: kiln.print {{.*}}, %[[FIRST]], %[[SECOND]]
kiln.kernel @either_way(%c: i1 scalar "c", %a: f32 scalar "a", %b: f32 scalar "b")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %sum = kiln.binary add %a, %b : f32
  %difference = kiln.binary sub %b, %a : f32
  %0 = kiln.select %c, %sum, %difference : f32
  %1 = kiln.select %c, %difference, %sum : f32
  kiln.print ["", "", ""], %0, %1 : f32, f32
}

// CHECK-LABEL: @other_operands
// CHECK-NOT: kiln.fma
kiln.kernel @other_operands(%c: i1 scalar "c", %a: f32 scalar "a", %b: f32 scalar "b")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %sum = kiln.binary add %a, %a : f32
  %difference = kiln.binary sub %b, %a : f32
  %0 = kiln.select %c, %sum, %difference : f32
  kiln.print ["", ""], %0 : f32
}
