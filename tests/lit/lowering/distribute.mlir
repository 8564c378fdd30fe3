// RUN: kiln-opt %s --split-input-file --distribute --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=kiln.barrier --implicit-check-not=kiln.tile

#layout = #kiln.layout<registers = [1, 2], lanes = [4, 8, 16, 32, 64], warps = [0]>
#swapped = #kiln.layout<registers = [1, 2], lanes = [8, 4, 16, 32, 64], warps = [0]>
!i = !kiln.tile<128xi64, #layout>
!v = !kiln.tile<128xf32, #layout>
!s = !kiln.tile<128xf32, #swapped>
!b = !kiln.shared<128xf32, #kiln.shared_layout<[1, 2, 4, 8, 16, 32, 64]>>
!t = !kiln.tensor<f32, 1>

// Four registers move with one instruction each time. Both warps hold the tile, so one writes it.
// No barrier is added, though the program lacks one.
// CHECK-LABEL: @wide
// CHECK:      shared_bytes = 768
// CHECK:      %[[READ:.+]]:4 = kiln.read "x" {{.+}} {invariant} -> f32, f32, f32, f32
// CHECK:      %[[MOVED:.+]]:4 = kiln.shuffle index %{{.+}}, %[[READ]]#0, %[[READ]]#1, %[[READ]]#2, %[[READ]]#3
// CHECK:      kiln.write %{{.+}} : ui32 if %{{.+}}, %[[MOVED]]#0, %[[MOVED]]#1, %[[MOVED]]#2, %[[MOVED]]#3
// CHECK:      kiln.read %{{.+}} : ui32 -> f32, f32, f32, f32
// CHECK:      kiln.write "y" %{{.+}} : i64 if
kiln.kernel @wide(%x: i64 address "x" multiple_of 16, %y: i64 address "y" multiple_of 16)
    attributes {warps = 2 : i32} {
  %one = kiln.constant 1 : i64
  %from = kiln.view in "x" %x shape[%x] strides[%one] : !t
  %to = kiln.view out "y" %y shape[%x] strides[%one] : !t
  %i = kiln.iota : !i
  %v = kiln.load %from[%i] {in_bounds} : !t, !v
  %s = kiln.convert_layout %v : !v to !s
  %buffer = kiln.shared_alloc at 256 : !b
  kiln.shared_store %buffer, %s : !b, !s
  %back = kiln.shared_load %buffer : !b, !v
  kiln.store %to[%i], %back {in_bounds} : !t, !v
}

// -----

#layout = #kiln.layout<registers = [1, 2], lanes = [4, 8, 16, 32, 64], warps = []>
!i = !kiln.tile<128xi64, #layout>

// Each register is tested in 32 bits, against the room above the first. That room is clamped to one
// past the offsets 0 to 3, and a bound that may be any number to one past the indices 0 to 127.
// CHECK-LABEL: @narrow_compare
// CHECK:      %[[BELOW:.+]] = kiln.constant -1 : i64
// CHECK-NEXT: kiln.binary max %bound, %[[BELOW]]
// CHECK-NEXT: kiln.constant 128 : i64
// CHECK:      kiln.binary sub
// CHECK-NEXT: kiln.constant -1 : i64
// CHECK:      kiln.constant 4 : i64
// CHECK:      %[[ROOM:.+]] = kiln.cast %{{.+}} : i64 to i32
// CHECK-COUNT-4: kiln.compare lt %{{.+}}, %[[ROOM]] : i32
// Indices that may wrap keep their 64 bits.
// CHECK-COUNT-4: kiln.compare lt %{{.+}}, %bound : i64
kiln.kernel @narrow_compare(%bound: i64 scalar "bound") attributes {warps = 1 : i32, checked} {
  %i = kiln.iota : !i
  %bounds = kiln.splat %bound : !i
  %inside = kiln.compare lt %i, %bounds : !i
  kiln.assert %inside : !kiln.tile<128xi1, #layout>, "small"
  %anything = kiln.binary add %i, %bounds : !i
  %wrapped = kiln.compare lt %anything, %bounds : !i
  kiln.assert %wrapped : !kiln.tile<128xi1, #layout>, "any"
}

// -----

kiln.kernel @unknown(%n: i64 extent "N") attributes {warps = 1 : i32} {
  // expected-error @+1 {{has no rule for the code of one thread}}
  %0 = builtin.unrealized_conversion_cast %n : i64 to f64
}

// -----

!a = !kiln.tile<2xi64, #kiln.layout<registers = [], lanes = [0, 0, 0, 0, 0], warps = [1]>>
!b = !kiln.tile<2xi64, #kiln.layout<registers = [1], lanes = [0, 0, 0, 0, 0], warps = [0]>>

kiln.kernel @across_warps() attributes {warps = 2 : i32} {
  %i = kiln.iota : !a
  // expected-error @+1 {{must be expanded before it is distributed}}
  %j = kiln.convert_layout %i : !a to !b
}

// -----

kiln.kernel @unallocated() attributes {warps = 1 : i32} {
  // expected-error @+1 {{must be allocated before it is distributed}}
  %buffer = kiln.shared_alloc : !kiln.shared<4xf32>
}
