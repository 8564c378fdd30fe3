// RUN: kiln-opt %s --defer-scalars | FileCheck %s

!i = !kiln.tile<64xi64>
!v = !kiln.tile<64xi32>
!t = !kiln.tensor<i32, 1>

// The loaded factor is not touched until the tile's load has started. Its address needs the start.
// CHECK-LABEL: @scaled
// CHECK:      %[[FACTOR:.+]] = kiln.load
// CHECK-NEXT: %[[START:.+]] = kiln.load
// CHECK-NEXT: kiln.cast %[[START]]
// CHECK:      } {kiln.tail = "rare"}
// CHECK-NEXT: %[[NEGATED:.+]] = kiln.unary neg %[[FACTOR]]
// CHECK-NEXT: kiln.splat %[[NEGATED]]
kiln.kernel @scaled(%x: i64 address "x", %n: i64 extent "N") {
  %zero = kiln.constant 0 : i64
  %one = kiln.constant 1 : i64
  %from = kiln.view in "x" %x shape[%n] strides[%one] : !t
  %factor = kiln.load %from[%zero] : !t, i32
  %negated = kiln.unary neg %factor : i32
  %factors = kiln.splat %negated : !v
  %start = kiln.load %from[%one] : !t, i32
  %wide = kiln.cast %start : i32 to i64
  %i = kiln.splat %wide : !i
  %full = kiln.compare gt %n, %one : i64
  %tile = scf.if %full -> (!v) {
    %a = kiln.load %from[%i] : !t, !v
    scf.yield %a : !v
  } else {
    %b = kiln.load %from[%i] : !t, !v
    scf.yield %b : !v
  } {kiln.tail = "rare"}
  %product = kiln.binary mul %tile, %factors : !v
}
