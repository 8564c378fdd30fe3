// RUN: kiln-opt %s --gather-loads | FileCheck %s

!i = !kiln.tile<8xi64>
!v = !kiln.tile<8xf32>
!t = !kiln.tensor<f32, 1>

// The second load of `x` passes the arithmetic, with its index. That of `y` follows its store.
// CHECK:      scf.for
// CHECK-NEXT:   kiln.splat
// CHECK-NEXT:   kiln.load
// CHECK-NEXT:   kiln.binary add
// CHECK-NEXT:   kiln.load
// CHECK-NEXT:   kiln.unary exp
// CHECK-NEXT:   kiln.store
// CHECK-NEXT:   kiln.load
kiln.kernel @loop(%x: i64 address "x", %y: i64 address "y", %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %in = kiln.view in "x" %x shape[%n] strides[%one] : !t
  %both = kiln.view inout "y" %y shape[%n] strides[%one] : !t
  %i = kiln.iota : !i
  scf.for %start = %one to %n step %one : i64 {
    %first = kiln.splat %start : !i
    %a = kiln.load %in[%first] : !t, !v
    %grown = kiln.unary exp %a : !v
    kiln.store %both[%i], %grown : !t, !v
    %written = kiln.load %both[%i] : !t, !v
    %second = kiln.binary add %first, %i : !i
    %b = kiln.load %in[%second] : !t, !v
  }
}
