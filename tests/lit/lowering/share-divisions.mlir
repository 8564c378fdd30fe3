// RUN: kiln-opt %s --share-divisions | FileCheck %s

// The division by another value stays, and so does the one whose numerator comes too late.
// CHECK-LABEL: @three
// CHECK:      {{[{]$}}
// CHECK-NEXT: %[[Q:.*]]:3 = kiln.divide_all %a, %b, %c by %d : f32, f32, f32
// CHECK-NEXT: %[[OTHER:.*]] = kiln.binary div %a, %b
// CHECK-NEXT: %[[LATE:.*]] = kiln.binary div %[[OTHER]], %d
// CHECK-NEXT: kiln.print {{.*}}, %[[Q]]#0, %[[LATE]], %[[Q]]#1, %[[Q]]#2
kiln.kernel @three(%a: f32 scalar "a", %b: f32 scalar "b", %c: f32 scalar "c", %d: f32 scalar "d")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %0 = kiln.binary div %a, %d : f32
  %other = kiln.binary div %a, %b : f32
  %late = kiln.binary div %other, %d : f32
  %1 = kiln.binary div %b, %d : f32
  %2 = kiln.binary div %c, %d : f32
  kiln.print ["", "", "", "", ""], %0, %late, %1, %2 : f32, f32, f32, f32
}

// Two are too few, a third in a branch does not count, and `f64` has no short way.
// CHECK-LABEL: @unshared
// CHECK-NOT: divide_all
kiln.kernel @unshared(%a: f32 scalar "a", %d: f32 scalar "d", %w: f64 scalar "w", %c: i1 scalar "c")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %0 = kiln.binary div %a, %d : f32
  %1 = kiln.binary div %d, %d : f32
  %2 = kiln.binary div %w, %w : f64
  %3 = kiln.binary div %w, %w : f64
  %4 = kiln.binary div %w, %w : f64
  scf.if %c {
    %5 = kiln.binary div %a, %d : f32
    kiln.print ["", "", "", "", "", "", ""], %0, %1, %2, %3, %4, %5 : f32, f32, f64, f64, f64, f32
  }
}

// No `f16` is tiny, but a `bf16` may be.
// CHECK-LABEL: @narrow
// CHECK:      %[[YES:.*]] = kiln.constant true
// CHECK-NEXT: kiln.divide_all {{.*}} by %d none_tiny %[[YES]] :
// CHECK-NEXT: kiln.divide_all {{.*}} by %e :
kiln.kernel @narrow(%h: f16 scalar "h", %b: bf16 scalar "b", %d: f32 scalar "d", %e: f32 scalar "e")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %x = kiln.cast %h : f16 to f32
  %y = kiln.cast %b : bf16 to f32
  %0 = kiln.binary div %x, %d : f32
  %1 = kiln.binary div %x, %d : f32
  %2 = kiln.binary div %x, %d : f32
  %3 = kiln.binary div %x, %e : f32
  %4 = kiln.binary div %x, %e : f32
  %5 = kiln.binary div %y, %e : f32
  kiln.print ["", "", "", "", "", "", ""], %0, %1, %2, %3, %4, %5 : f32, f32, f32, f32, f32, f32
}
