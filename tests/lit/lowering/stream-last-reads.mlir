// RUN: kiln-opt %s --stream-last-reads | FileCheck %s --implicit-check-not=stream

!i = !kiln.tile<8xi64>
!v = !kiln.tile<8xf32>
!t = !kiln.tensor<f32, 1>

// The weights are read twice too, but by every program.
// CHECK-LABEL: @twice
// CHECK:      scf.for
// CHECK:      scf.for
// CHECK-NEXT:   kiln.load {{.*}}stream
// CHECK-NEXT:   kiln.load
// CHECK-NEXT:   kiln.store {{.*}}stream
kiln.kernel @twice(%x: i64 address "x", %w: i64 address "w", %y: i64 address "y",
                   %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %in = kiln.view in "x" %x shape[%n] strides[%one] : !t
  %weights = kiln.view in "w" %w shape[%n] strides[%one] : !t
  %out = kiln.view out "y" %y shape[%n] strides[%one] : !t
  %id:3 = kiln.grid %n, %one, %one
  %i = kiln.iota : !i
  %own = kiln.splat %id#0 : !i
  scf.for %start = %one to %n step %one : i64 {
    %a = kiln.load %in[%own] : !t, !v
    %b = kiln.load %weights[%i] : !t, !v
  }
  scf.for %start = %one to %n step %one : i64 {
    %a = kiln.load %in[%own] : !t, !v
    %b = kiln.load %weights[%i] : !t, !v
    kiln.store %out[%own], %a : !t, !v
  }
}

// CHECK-LABEL: @once
kiln.kernel @once(%x: i64 address "x", %w: i64 address "w", %y: i64 address "y",
                  %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %in = kiln.view in "x" %x shape[%n] strides[%one] : !t
  %other = kiln.view in "w" %w shape[%n] strides[%one] : !t
  %out = kiln.view out "y" %y shape[%n] strides[%one] : !t
  %id:3 = kiln.grid %n, %one, %one
  %own = kiln.splat %id#0 : !i
  scf.for %start = %one to %n step %one : i64 {
    %a = kiln.load %other[%own] : !t, !v
  }
  scf.for %start = %one to %n step %one : i64 {
    %a = kiln.load %in[%own] : !t, !v
    kiln.store %out[%own], %a : !t, !v
  }
}
