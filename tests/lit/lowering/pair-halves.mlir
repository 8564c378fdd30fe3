// RUN: kiln-opt %s --pair-halves | FileCheck %s --check-prefixes=CHECK,SM90
// RUN: kiln-opt %s --pair-halves --machine sm_80 | FileCheck %s --check-prefixes=CHECK,SM80

// CHECK-LABEL: @tree
// CHECK:      {{[{]$}}
// CHECK-NEXT: %[[PAIR:.*]] = kiln.pair_extreme max %v, %w : f16
// CHECK-NEXT: %[[HALF:.*]] = kiln.pair_reduce max %[[PAIR]] : f16
// CHECK-NEXT: %[[WIDE:.*]] = kiln.cast %[[HALF]] : f16 to f32
// CHECK-NEXT: kiln.print {{.*}}, %[[WIDE]]
kiln.kernel @tree(%v: ui32 scalar "v", %w: ui32 scalar "w")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %p:2 = kiln.unpack %v : ui32 to f16, f16
  %q:2 = kiln.unpack %w : ui32 to f16, f16
  %a = kiln.cast %p#0 : f16 to f32
  %b = kiln.cast %p#1 : f16 to f32
  %c = kiln.cast %q#0 : f16 to f32
  %d = kiln.cast %q#1 : f16 to f32
  %0 = kiln.binary max %a, %b : f32
  %1 = kiln.binary max %c, %d : f32
  %2 = kiln.binary max %0, %1 : f32
  kiln.print ["", ""], %2 : f32
}

// Neither the halves of two words nor the results of two kinds make a pair.
// CHECK-LABEL: @strangers
// CHECK-NOT: pair_extreme
// CHECK:     kiln.binary max
// CHECK-NOT: pair_extreme
// CHECK:     kiln.binary min
kiln.kernel @strangers(%v: ui32 scalar "v", %w: ui32 scalar "w")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %p:2 = kiln.unpack %v : ui32 to f16, f16
  %q:2 = kiln.unpack %w : ui32 to f16, f16
  %a = kiln.cast %p#0 : f16 to f32
  %b = kiln.cast %p#1 : f16 to f32
  %d = kiln.cast %q#1 : f16 to f32
  %0 = kiln.binary max %a, %d : f32
  %1 = kiln.binary max %a, %b : f32
  %2 = kiln.binary min %a, %b : f32
  %3 = kiln.binary min %1, %2 : f32
  kiln.print ["", "", ""], %0, %3 : f32, f32
}

// 2 is 0x4000 in `bf16`, which sm_80 cannot compare.
// CHECK-LABEL: @selects
// SM90-DAG:  %[[ABS:.*]] = kiln.pair_abs %w : bf16
// SM90-DAG:  %[[TWOS:.*]] = kiln.constant 1073758208 : ui32
// SM90:      %[[MASK:.*]] = kiln.pair_compare lt %[[ABS]], %[[TWOS]] : bf16
// SM90-NEXT: %[[KEPT:.*]] = kiln.binary and %w, %[[MASK]]
// SM90-NEXT: %[[REST:.*]] = kiln.unary not %[[MASK]]
// SM90-NEXT: %[[FILL:.*]] = kiln.binary and %{{.*}}, %[[REST]]
// SM90-NEXT: %[[PAIR:.*]] = kiln.binary or %[[KEPT]], %[[FILL]]
// SM90-NEXT: kiln.pair_reduce min %[[PAIR]] : bf16
// SM80-NOT:  pair_
kiln.kernel @selects(%w: ui32 scalar "w") attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %two = kiln.constant 2.0 : f32
  %p:2 = kiln.unpack %w : ui32 to bf16, bf16
  %a = kiln.cast %p#0 : bf16 to f32
  %b = kiln.cast %p#1 : bf16 to f32
  %abs_a = kiln.unary abs %a : f32
  %abs_b = kiln.unary abs %b : f32
  %small_a = kiln.compare lt %abs_a, %two : f32
  %small_b = kiln.compare lt %abs_b, %two : f32
  %0 = kiln.select %small_a, %a, %two : f32
  %1 = kiln.select %small_b, %b, %two : f32
  %2 = kiln.binary min %0, %1 : f32
  kiln.print ["", ""], %2 : f32
}

// No half holds 0.1. What was built on the way to finding that out is gone.
// CHECK-LABEL: @inexact
// CHECK-NOT: {{pair_|constant .* ui32}}
kiln.kernel @inexact(%w: ui32 scalar "w") attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %two = kiln.constant 2.0 : f32
  %tenth = kiln.constant 0.1 : f32
  %p:2 = kiln.unpack %w : ui32 to f16, f16
  %a = kiln.cast %p#0 : f16 to f32
  %b = kiln.cast %p#1 : f16 to f32
  %small_a = kiln.compare lt %a, %two : f32
  %small_b = kiln.compare lt %b, %two : f32
  %0 = kiln.select %small_a, %a, %tenth : f32
  %1 = kiln.select %small_b, %b, %tenth : f32
  %2 = kiln.binary min %0, %1 : f32
  kiln.print ["", ""], %2 : f32
}

// CHECK-LABEL: @numerators
// CHECK:      kiln.pair_abs %w : bf16
// CHECK:      kiln.pair_reduce max %{{.*}} {skips_nan} : bf16
// CHECK:      %[[NONE:.*]] = kiln.unary not
// CHECK-NEXT: kiln.divide_all {{.*}} by %d none_tiny %[[NONE]]
kiln.kernel @numerators(%w: ui32 scalar "w", %d: f32 scalar "d")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %p:2 = kiln.unpack %w : ui32 to bf16, bf16
  %a = kiln.cast %p#0 : bf16 to f32
  %b = kiln.cast %p#1 : bf16 to f32
  %q:2 = kiln.divide_all %a, %b by %d : f32, f32
  kiln.print ["", "", ""], %q#0, %q#1 : f32, f32
}
