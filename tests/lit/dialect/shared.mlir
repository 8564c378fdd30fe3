// Buffers, and the steps of reductions, read back as they print. Each rule has a case that breaks it.
// RUN: split-file %s %t
// RUN: kiln-opt %t/valid.mlir | kiln-opt | FileCheck %s
// RUN: kiln-opt %t/valid.mlir --mlir-print-op-generic | kiln-opt | FileCheck %s
// RUN: kiln-opt %t/invalid.mlir --split-input-file --verify-diagnostics

//--- valid.mlir
// CHECK-DAG: #shared{{[0-9]*}} = #kiln.shared_layout<[1, 3, 0]>
!i = !kiln.tile<8xi64>
!swizzled = !kiln.shared<8xi64, #kiln.shared_layout<[1, 3, 0]>>
!rows = !kiln.shared<4xi64, #kiln.shared_layout<[1, 2]>>
!plain = !kiln.shared<8xi64>
!whole = !kiln.tile<4xi64, #kiln.layout<registers = [1], lanes = [2, 0, 0, 0, 0], warps = []>>
!half = !kiln.tile<2xi64, #kiln.layout<registers = [1], lanes = [0, 0, 0, 0, 0], warps = []>>
!scattered = !kiln.tile<2xi64, #kiln.layout<registers = [], lanes = [1, 0, 0, 0, 0], warps = []>>

kiln.kernel @buffers(%y: i64 address "y") {
  %view = kiln.view out "y" %y shape[%y] strides[%y] : !kiln.tensor<i64, 1>
  // CHECK: %[[I:.+]] = kiln.iota
  %i = kiln.iota : !i
  // CHECK: %[[A:.+]] = kiln.shared_alloc at 32 : !kiln.shared<8xi64, #shared
  %a = kiln.shared_alloc at 32 : !swizzled
  // CHECK: kiln.shared_store %[[A]] part 4, %[[I]] :
  kiln.shared_store %a part 4, %i : !swizzled, !i
  // CHECK: kiln.shared_load %[[A]] part 4 other %[[I]] :
  %loaded = kiln.shared_load %a part 4 other %i : !swizzled, !i
  // CHECK: %[[B:.+]] = kiln.shared_alloc :
  %b = kiln.shared_alloc : !rows
  // CHECK: kiln.shared_store %[[B]], %[[I]] box [4] :
  kiln.shared_store %b, %i box [4] : !rows, !i
  // CHECK: kiln.shared_take %[[B]][%[[I]]] axis 0 :
  %taken = kiln.shared_take %b[%i] axis 0 : !rows, !i
  // CHECK: %[[C:.+]] = kiln.shared_alloc : !kiln.shared<8xi64>
  %c = kiln.shared_alloc : !plain
  // CHECK: kiln.shared_scatter %[[C]], %[[I]] {places = [array<i64: 7, -1, -2, -4>]}
  kiln.shared_scatter %c, %i {places = [array<i64: 7, -1, -2, -4>]} : !plain, !i
  // CHECK: kiln.shared_copy %[[C]] to %{{.+}} at %y steps[%y] {stream}
  kiln.shared_copy %c to %view at %y steps[%y] {stream} : !plain, !kiln.tensor<i64, 1>
}

kiln.kernel @steps() {
  // CHECK: %[[I:.+]] = kiln.iota
  %i = kiln.iota : !whole
  // CHECK: %[[LOWER:.+]], %[[HIGHER:.+]] = kiln.split %[[I]] bit 1 :
  %lower, %higher = kiln.split %i bit 1 : !whole -> !half
  // CHECK: kiln.split %[[I]] bit 1 unordered :
  %own, %other = kiln.split %i bit 1 unordered : !whole -> !scattered
  // CHECK: %[[SUM:.+]] = kiln.combine %[[LOWER]] with %[[HIGHER]] along 1 :
  %sum = kiln.combine %lower with %higher along 1 : !half {
  ^bb0(%a: i64, %b: i64):
    kiln.yield %a : i64
  }
  // CHECK: kiln.join %[[LOWER]] with %[[SUM]] bit 1 :
  %joined = kiln.join %lower with %sum bit 1 : !half -> !whole
}

//--- invalid.mlir
// expected-error @+1 {{its own position below 8, but the offset 3 does not}}
#dependent = #kiln.shared_layout<[1, 2, 3]>

// -----

// expected-error @+1 {{its own position below 4, but the offset 4 does not}}
#sparse = #kiln.shared_layout<[1, 0, 4]>

// -----

// expected-error @+1 {{a layout of 2 bits cannot place 8 elements}}
!short = !kiln.shared<8xf32, #kiln.shared_layout<[1, 2]>>

// -----

// expected-error @+1 {{a buffer has from 1 to 16777216 elements}}
!huge = !kiln.shared<65536x65536xf32>

// -----

kiln.kernel @k() {
  // expected-error @+1 {{needs an offset that is a multiple of 16, but found 8}}
  %0 = kiln.shared_alloc at 8 : !kiln.shared<4xf32>
}

// -----

!b = !kiln.shared<4xf32>
kiln.kernel @k(%n: i64 extent "N") {
  // expected-error @+1 {{is used by scf.for, which neither reads nor writes it}}
  %0 = kiln.shared_alloc : !b
  %1 = scf.for %i = %n to %n step %n iter_args(%carried = %0) -> !b : i64 {
    scf.yield %carried : !b
  }
}

// -----

!b = !kiln.shared<4xi64, #kiln.shared_layout<[1, 2]>>
kiln.kernel @k() {
  %0 = kiln.shared_alloc : !b
  %1 = kiln.iota : !kiln.tile<8xi64>
  // expected-error @+1 {{cannot fill}}
  kiln.shared_store %0, %1 box [2] : !b, !kiln.tile<8xi64>
}

// -----

!b = !kiln.shared<4xi64, #kiln.shared_layout<[1, 0]>>
kiln.kernel @k() {
  %0 = kiln.shared_alloc : !b
  // expected-error @+1 {{names part 1, but the bits that the buffer leaves out are 2}}
  %1 = kiln.shared_load %0 part 1 : !b, !kiln.tile<4xi64>
}

// -----

kiln.kernel @k() {
  %0 = kiln.shared_alloc : !kiln.shared<4xi64>
  // expected-error @+1 {{needs a buffer with a layout}}
  %1 = kiln.shared_load %0 : !kiln.shared<4xi64>, !kiln.tile<4xi64>
}

// -----

!b = !kiln.shared<4xi64, #kiln.shared_layout<[2, 1]>>
kiln.kernel @k() {
  %0 = kiln.shared_alloc : !b
  %1 = kiln.iota : !kiln.tile<4xi64>
  // expected-error @+1 {{names axis 1}}
  %2 = kiln.shared_take %0[%1] axis 1 : !b, !kiln.tile<4xi64>
}

// -----

kiln.kernel @k() {
  %0 = kiln.shared_alloc : !kiln.shared<3xi64>
  %1 = kiln.iota : !kiln.tile<2xi64>
  // expected-error @+1 {{must fill 3 elements, but has 2}}
  kiln.shared_scatter %0, %1 {places = [array<i64: 0, 1>]} : !kiln.shared<3xi64>, !kiln.tile<2xi64>
}

// -----

kiln.kernel @k(%y: i64 address "y") {
  %view = kiln.view out "y" %y shape[%y] strides[%y] : !kiln.tensor<i64, 1>
  %0 = kiln.shared_alloc : !kiln.shared<3xi64>
  // expected-error @+1 {{needs 2^1 equal ranges}}
  kiln.shared_copy %0 to %view at %y steps[%y] : !kiln.shared<3xi64>, !kiln.tensor<i64, 1>
}

// -----

!whole = !kiln.tile<2xi64, #kiln.layout<registers = [], lanes = [0, 0, 0, 0, 0], warps = [1]>>
!half = !kiln.tile<1xi64, #kiln.layout<registers = [], lanes = [0, 0, 0, 0, 0], warps = [0]>>
kiln.kernel @k() {
  %0 = kiln.iota : !whole
  // expected-error @+1 {{needs a bit in registers or lanes}}
  %1:2 = kiln.split %0 bit 0 : !whole -> !half
}

// -----

!whole = !kiln.tile<4xi64, #kiln.layout<registers = [1], lanes = [2, 0, 0, 0, 0], warps = []>>
!scattered = !kiln.tile<2xi64, #kiln.layout<registers = [], lanes = [1, 0, 0, 0, 0], warps = []>>
kiln.kernel @k() {
  %0 = kiln.iota : !scattered
  // expected-error @+1 {{that stay in their places}}
  %1 = kiln.join %0 with %0 bit 1 : !scattered -> !whole
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<2xi64>
  // expected-error @+1 {{needs tiles of one shape and one layout}}
  %1 = kiln.combine %0 with %0 : !kiln.tile<2xi64> {
  ^bb0(%a: i64, %b: i64):
    kiln.yield %a : i64
  }
}

// -----

kiln.kernel @k(%flag: i1 scalar "flag") {
  // expected-error @+1 {{which is 'rare' or 'common' on an scf.if}}
  scf.if %flag {
  } {kiln.tail = "never"}
}
