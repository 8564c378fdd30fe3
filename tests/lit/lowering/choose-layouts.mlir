// RUN: kiln-opt %s --split-input-file --choose-layouts --mlir-print-local-scope \
// RUN:   --verify-diagnostics | FileCheck %s

!i = !kiln.tile<1024xi64>
!v = !kiln.tile<1024xf32>
!t = !kiln.tensor<f32, 1>

// A thread takes 16 adjacent bytes, and its neighbour the next 16. Every thread gets the sum.
// CHECK-LABEL: @coalesced
// CHECK:      kiln.load {{.+}}<registers = [1, 2, {{128|512}}], lanes = [4, 8, 16, 32, 64],
// CHECK-NEXT: kiln.reduce
// CHECK-SAME:   -> !kiln.tile<1xf32, #kiln.layout<registers = [], lanes = [0, 0, 0, 0, 0], warps = [0, 0]>>
kiln.kernel @coalesced(%x: i64 address "x" multiple_of 16, %n: i64 extent "N")
    attributes {warps = 4 : i32} {
  %one = kiln.constant 1 : i64
  %view = kiln.view in "x" %x shape[%n] strides[%one] : !t
  %i = kiln.iota : !i
  %v = kiln.load %view[%i] {in_bounds} : !t, !v
  %sum = kiln.reduce %v axes [0] : (!v) -> !kiln.tile<1xf32> {
  ^bb0(%a: f32, %b: f32):
    %0 = kiln.binary add %a, %b : f32
    kiln.yield %0 : f32
  }
}

// -----

// An operation that has no model is never taken to be elementwise.
kiln.kernel @unknown() attributes {warps = 1 : i32} {
  %i = kiln.iota : !kiln.tile<8xi64>
  // expected-error @+1 {{has no rule for its layouts}}
  %j = builtin.unrealized_conversion_cast %i : !kiln.tile<8xi64> to !kiln.tile<8xf32>
}

// -----

// Nor to be control flow.
kiln.kernel @unknown_region() attributes {warps = 1 : i32} {
  // expected-error @+1 {{has no rule for its layouts}}
  scf.execute_region {
    scf.yield
  }
}

// -----

// expected-error @+1 {{needs its warps before its layouts}}
kiln.kernel @no_warps() {}
