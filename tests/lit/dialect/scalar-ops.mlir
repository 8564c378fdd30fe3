// RUN: kiln-opt %s --split-input-file --verify-diagnostics | kiln-opt --split-input-file \
// RUN:   | FileCheck %s

// CHECK-LABEL: @valid
// CHECK:      {{[{]$}}
// CHECK-NEXT: kiln.divide_all %x, %x by %x : f32, f32
// CHECK-NEXT: kiln.divide_all %x by %x none_tiny %flag : f32
// CHECK-NEXT: kiln.pair_abs %w : bf16
// CHECK-NEXT: kiln.pair_extreme max %w, %w {skips_nan} : f16
// CHECK-NEXT: kiln.pair_reduce min %w : bf16
// CHECK-NEXT: kiln.pair_compare le %w, %w : f16
// CHECK-NEXT: kiln.cast_pack %x, %x as f8E4M3FN to ui16
// CHECK-NEXT: kiln.round_to_f4 %x
// CHECK-NEXT: kiln.nudge %x : f32
kiln.kernel @valid(%x: f32 scalar "x", %w: ui32 scalar "w", %flag: i1 scalar "flag") {
  %1:2 = kiln.divide_all %x, %x by %x : f32, f32
  %2 = kiln.divide_all %x by %x none_tiny %flag : f32
  %3 = kiln.pair_abs %w : bf16
  %4 = kiln.pair_extreme max %w, %w {skips_nan} : f16
  %5 = kiln.pair_reduce min %w : bf16
  %6 = kiln.pair_compare le %w, %w : f16
  %7 = kiln.cast_pack %x, %x as f8E4M3FN to ui16
  %8 = kiln.round_to_f4 %x
  %9 = kiln.nudge %x : f32
}

// -----

kiln.kernel @invalid(%x: f32 scalar "x") {
  // expected-error @below {{needs a quotient for each of one or more numerators, but has 1 for 2}}
  %0 = kiln.divide_all %x, %x by %x : f32
}

// -----

kiln.kernel @invalid(%w: ui32 scalar "w") {
  // expected-error @below {{attribute 'half' failed to satisfy constraint}}
  %0 = kiln.pair_abs %w : f32
}

// -----

kiln.kernel @invalid(%w: ui32 scalar "w") {
  // expected-error @below {{takes min or max, but found add}}
  %0 = kiln.pair_extreme add %w, %w : f16
}

// -----

kiln.kernel @invalid(%w: ui32 scalar "w") {
  // expected-error @below {{takes min or max, but found mul}}
  %0 = kiln.pair_reduce mul %w : f16
}

// -----

kiln.kernel @invalid(%w: ui32 scalar "w") {
  // expected-error @below {{attribute 'half' failed to satisfy constraint}}
  %0 = kiln.pair_compare eq %w, %w : i16
}

// -----

kiln.kernel @invalid(%x: f32 scalar "x") {
  // expected-error @below {{cannot cast 2 values to 'i16' together}}
  %0 = kiln.cast_pack %x, %x as i16 to ui32
}

// -----

kiln.kernel @invalid(%x: f32 scalar "x") {
  // expected-error @below {{cannot cast 2 values to 'f4E2M1FN' together}}
  %0 = kiln.cast_pack %x, %x as f4E2M1FN to ui8
}

// -----

kiln.kernel @invalid(%x: f32 scalar "x") {
  // expected-error @below {{must fill an unsigned word, but puts 2 of 'bf16' in 'ui64'}}
  %0 = kiln.cast_pack %x, %x as bf16 to ui64
}

// -----

kiln.kernel @invalid(%w: ui32 scalar "w") {
  // expected-error @below {{must be 32-bit float or 64-bit float}}
  %0 = kiln.nudge %w : ui32
}
