// RUN: kiln-opt %s --gather-stores | FileCheck %s

!i = !kiln.tile<8xi64>
!t = !kiln.tensor<i64, 1>

// CHECK-LABEL: @past_an_input
// CHECK:      kiln.iota
// CHECK-NEXT: kiln.load
// CHECK-NEXT: kiln.store
// CHECK-NEXT: kiln.store
kiln.kernel @past_an_input(%x: i64 address "x", %y: i64 address "y", %n: i64 extent "N") {
  %from = kiln.view in "x" %x shape[%n] strides[%n] : !t
  %to = kiln.view out "y" %y shape[%n] strides[%n] : !t
  %i = kiln.iota : !i
  kiln.store %to[%i], %i : !t, !i
  %j = kiln.load %from[%i] : !t, !i
  kiln.store %to[%j], %i : !t, !i
}

// In place, the load may see the first store.
// CHECK-LABEL: @not_past_an_alias
// CHECK:      kiln.iota
// CHECK-NEXT: kiln.store
// CHECK-NEXT: kiln.load
// CHECK-NEXT: kiln.store
kiln.kernel @not_past_an_alias(%x: i64 address "x", %y: i64 address "y", %n: i64 extent "N") {
  %from = kiln.view in "x" %x shape[%n] strides[%n] inplace ["y"] : !t
  %to = kiln.view out "y" %y shape[%n] strides[%n] inplace ["x"] : !t
  %i = kiln.iota : !i
  kiln.store %to[%i], %i : !t, !i
  %j = kiln.load %from[%i] : !t, !i
  kiln.store %to[%j], %i : !t, !i
}
