// RUN: kiln-opt %s --drop-masked | FileCheck %s

// Both pieces of padding are `%other`, so one square serves them. Nothing needs the square root.
// CHECK-LABEL: @padding
// CHECK-NOT:  kiln.read
// CHECK:      %[[SQUARE:.+]] = kiln.binary mul %other, %other
// CHECK-NEXT: %[[SUM:.+]] = kiln.binary add %[[SQUARE]], %[[SQUARE]]
// CHECK-NEXT: kiln.write "x" %x : i64 if %wanted, %[[SUM]]
// CHECK-NEXT: }
kiln.kernel @padding(%x: i64 address "x", %other: f32 scalar "other", %wanted: i1 scalar "wanted")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %never = kiln.constant false
  %a = kiln.read "x" %x : i64 if %never else %other : f32 -> f32
  %b = kiln.read "x" %x : i64 if %never else %other : f32 -> f32
  %aa = kiln.binary mul %a, %a : f32
  %bb = kiln.binary mul %b, %b : f32
  %sum = kiln.binary add %aa, %bb : f32
  kiln.write "x" %x : i64 if %wanted, %sum : f32
  %root = kiln.unary sqrt %sum : f32
  kiln.write "x" %x : i64 if %never, %root : f32
}
