// A back end takes only the operations that the machine has instructions for, even on the host.

// RUN: kiln-translate %s | FileCheck %s --check-prefix=PTX
// RUN: kiln-translate %s --host | FileCheck %s --check-prefix=HOST
// RUN: not kiln-translate %s --machine sm_89 2>&1 | FileCheck %s --check-prefix=COMPARE
// RUN: not kiln-translate %s --machine sm_80 --host 2>&1 | FileCheck %s --check-prefix=PACK

// PTX:     set.neu.u32.bf16x2
// PTX:     cvt.rn.satfinite.e5m2x2.f32
// HOST:    call {{.*}} @"kiln$une_bf16"
// HOST:    call {{.*}} @"kiln$narrow_f8e5m2"
// COMPARE: bug in Kiln{{.*}}'kiln.pair_compare' needs an instruction that the machine lacks
// PACK:    bug in Kiln{{.*}}'kiln.cast_pack' needs an instruction that the machine lacks
kiln.kernel @recent(%y: i64 address "y", %v: ui32 scalar "v", %w: ui32 scalar "w", %x: f32 scalar "x")
    attributes {warps = 1 : i32, shared_bytes = 0 : i32} {
  %mask = kiln.pair_compare ne %v, %w : bf16
  kiln.write "y" %y : i64, %mask : ui32
  %codes = kiln.cast_pack %x, %x as f8E5M2 to ui16
  kiln.write "y" %y : i64, %codes : ui16
}
