// RUN: split-file %s %t
// RUN: kiln-opt %t/known.mlir --place-barriers | FileCheck %s --implicit-check-not=kiln.barrier
// RUN: kiln-opt %t/unknown.mlir --place-barriers --allow-unregistered-dialect --verify-diagnostics

//--- known.mlir
#layout = #kiln.layout<registers = [], lanes = [1, 2, 4, 8, 16], warps = [32]>
!i = !kiln.tile<64xi64, #layout>
!b = !kiln.shared<64xi64, #kiln.shared_layout<[1, 2, 4, 8, 16, 32]>>
!t = !kiln.tensor<i64, 1>

// Buffers that are apart share one barrier, and reads need none between them. A buffer that
// overlaps another's bytes waits for that one's readers.
// CHECK-LABEL: @bytes
// CHECK-COUNT-2: kiln.shared_store
// CHECK-NEXT: kiln.barrier
// CHECK-NEXT: kiln.shared_load
// CHECK-NEXT: kiln.shared_load
// CHECK-NEXT: kiln.shared_store
// CHECK-NEXT: kiln.barrier
// CHECK-NEXT: kiln.shared_store
kiln.kernel @bytes() attributes {warps = 2 : i32} {
  %i = kiln.iota : !i
  %first = kiln.shared_alloc at 0 : !b
  %second = kiln.shared_alloc at 512 : !b
  %apart = kiln.shared_alloc at 1024 : !b
  %overlapping = kiln.shared_alloc at 496 : !b
  kiln.shared_store %first, %i : !b, !i
  kiln.shared_store %second, %i : !b, !i
  %0 = kiln.shared_load %first : !b, !i
  %1 = kiln.shared_load %first : !b, !i
  kiln.shared_store %apart, %i : !b, !i
  kiln.shared_store %overlapping, %i : !b, !i
}

// The next iteration writes what this one reads.
// CHECK-LABEL: @loop
// CHECK:      kiln.shared_store
// CHECK-NEXT: kiln.barrier
// CHECK-NEXT: kiln.shared_load
// CHECK-NEXT: kiln.barrier
// CHECK-NEXT: }
kiln.kernel @loop(%n: i64 extent "N") attributes {warps = 2 : i32} {
  %i = kiln.iota : !i
  scf.for %at = %n to %n step %n : i64 {
    %buffer = kiln.shared_alloc at 0 : !b
    kiln.shared_store %buffer, %i : !b, !i
    %0 = kiln.shared_load %buffer : !b, !i
  }
}

// An exchange's barrier orders tensors too, unless a branch may skip it.
// CHECK-LABEL: @tensors
// CHECK:      kiln.shared_store
// CHECK-NEXT: kiln.barrier
// CHECK:      kiln.load
// CHECK-NEXT: kiln.barrier
// CHECK-NEXT: kiln.store
// CHECK:      scf.if
// CHECK:        kiln.shared_store
// CHECK-NEXT:   kiln.barrier
// CHECK:      }
// CHECK-NEXT: kiln.barrier
// CHECK-NEXT: kiln.load
kiln.kernel @tensors(%x: i64 address "x", %flag: i1 scalar "flag") attributes {warps = 2 : i32} {
  %view = kiln.view inout "x" %x shape[%x] strides[%x] : !t
  %i = kiln.iota : !i
  %buffer = kiln.shared_alloc at 0 : !b
  kiln.store %view[%i], %i : !t, !i
  kiln.shared_store %buffer, %i : !b, !i
  %j = kiln.shared_load %buffer : !b, !i
  %squares = kiln.binary mul %j, %j : !i
  %0 = kiln.load %view[%squares] : !t, !i
  kiln.store %view[%i], %0 : !t, !i
  scf.if %flag {
    kiln.shared_store %buffer, %i : !b, !i
    %1 = kiln.shared_load %buffer : !b, !i
  }
  %2 = kiln.load %view[%squares] : !t, !i
}

// Each element stays with its thread, and a print touches no memory.
// CHECK-LABEL: @own_elements
kiln.kernel @own_elements(%x: i64 address "x") attributes {warps = 2 : i32} {
  %view = kiln.view inout "x" %x shape[%x] strides[%x] : !t
  %i = kiln.iota : !i
  %0 = kiln.load %view[%i] : !t, !i
  kiln.print ["between"]
  kiln.store %view[%i], %0 : !t, !i
}

//--- unknown.mlir
kiln.kernel @undeclared() attributes {warps = 1 : i32} {
  // expected-error @+1 {{does not declare its effects}}
  "other.operation"() : () -> ()
}

kiln.kernel @unallocated(%y: i64 address "y") attributes {warps = 1 : i32} {
  %view = kiln.view out "y" %y shape[%y] strides[%y] : !kiln.tensor<f32, 1>
  %buffer = kiln.shared_alloc : !kiln.shared<4xf32>
  // expected-error @+1 {{touches memory that is neither a view nor an allocated buffer}}
  kiln.shared_copy %buffer to %view at %y steps[] : !kiln.shared<4xf32>, !kiln.tensor<f32, 1>
}
