// RUN: kiln-opt %s --pack-casts | FileCheck %s --check-prefixes=CHECK,SM90
// RUN: kiln-opt %s --pack-casts --machine sm_80 | FileCheck %s --check-prefixes=CHECK,SM80

// One word serves both branches, and is made before them.
// CHECK-LABEL: @hoisted
// CHECK:      {{[{]$}}
// CHECK-NEXT: %[[WORD:.*]] = kiln.cast_pack %a, %b as bf16 to ui32
// CHECK-NEXT: scf.if
// CHECK-NEXT:   kiln.print ["yes", ""], %[[WORD]]
// CHECK-NEXT: else
// CHECK-NEXT:   kiln.print ["no", ""], %[[WORD]]
kiln.kernel @hoisted(%a: f32 scalar "a", %b: f32 scalar "b", %c: i1 scalar "c")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %0 = kiln.cast %a : f32 to bf16
  %1 = kiln.cast %b : f32 to bf16
  scf.if %c {
    %2 = kiln.pack %0, %1 : bf16, bf16 to ui32
    kiln.print ["yes", ""], %2 : ui32
  } else {
    %2 = kiln.pack %0, %1 : bf16, bf16 to ui32
    kiln.print ["no", ""], %2 : ui32
  }
}

// A branch that wants the elements in another order takes them from the word.
// CHECK-LABEL: @shared
// CHECK:      %[[WORD:.*]] = kiln.cast_pack %a, %b as bf16 to ui32
// CHECK-NEXT: %[[PARTS:.*]]:2 = kiln.unpack %[[WORD]]
// CHECK-NEXT: scf.if
// CHECK:        kiln.pack %[[PARTS]]#1, %[[PARTS]]#0
kiln.kernel @shared(%a: f32 scalar "a", %b: f32 scalar "b", %c: i1 scalar "c")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %0 = kiln.cast %a : f32 to bf16
  %1 = kiln.cast %b : f32 to bf16
  scf.if %c {
    %2 = kiln.pack %0, %1 : bf16, bf16 to ui32
    kiln.print ["yes", ""], %2 : ui32
  } else {
    %2 = kiln.pack %1, %0 : bf16, bf16 to ui32
    kiln.print ["no", ""], %2 : ui32
  }
}

// CHECK-LABEL: @features
// CHECK:      {{[{]$}}
// SM90-NEXT: kiln.cast_pack %a, %b as f8E4M3FN to ui16
// SM80:      kiln.pack {{.*}} : f8E4M3FN, f8E4M3FN to ui16
kiln.kernel @features(%a: f32 scalar "a", %b: f32 scalar "b")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %0 = kiln.cast %a : f32 to f8E4M3FN
  %1 = kiln.cast %b : f32 to f8E4M3FN
  %2 = kiln.pack %0, %1 : f8E4M3FN, f8E4M3FN to ui16
  kiln.print ["", ""], %2 : ui16
}

// A signed byte saturates as one, though it is stored as `ui8`. The two kinds do not mix.
// CHECK-LABEL: @bytes
// CHECK: kiln.cast_pack %a, %a as i8 to ui16
// CHECK: kiln.pack {{.*}} : ui8, ui8 to ui16
kiln.kernel @bytes(%a: f32 scalar "a") attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %signed = kiln.cast %a : f32 to i8
  %stored = kiln.cast %signed : i8 to ui8
  %unsigned = kiln.cast %a : f32 to ui8
  %0 = kiln.pack %stored, %stored : ui8, ui8 to ui16
  %1 = kiln.pack %stored, %unsigned : ui8, ui8 to ui16
  kiln.print ["", "", ""], %0, %1 : ui16, ui16
}

// CHECK-LABEL: @nibbles
// CHECK:      {{[{]$}}
// SM90-NEXT: kiln.cast_pack %a, %b, %a, %b, %a, %b, %a, %b as f4E2M1FN to ui32
// SM80-NOT:  cast_pack
kiln.kernel @nibbles(%a: f32 scalar "a", %b: f32 scalar "b")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %four = kiln.constant 4 : ui8
  %0 = kiln.cast %a : f32 to f4E2M1FN
  %1 = kiln.cast %b : f32 to f4E2M1FN
  %low = kiln.bitcast %0 : f4E2M1FN to ui8
  %high = kiln.bitcast %1 : f4E2M1FN to ui8
  %shifted = kiln.binary shl %high, %four : ui8
  %byte = kiln.binary or %low, %shifted : ui8
  %word = kiln.pack %byte, %byte, %byte, %byte : ui8, ui8, ui8, ui8 to ui32
  kiln.print ["", ""], %word : ui32
}
