// RUN: kiln-opt %s --keep-tiles | FileCheck %s

// CHECK-LABEL: @twice
// CHECK: %[[BUFFER:.*]] = kiln.shared_alloc kept : !kiln.shared<32xf32
// CHECK: kiln.spread
// CHECK:   %[[TILE:.*]] = kiln.load
// CHECK:   kiln.keep %[[BUFFER]][%{{.*}}], %[[TILE]]
// CHECK: kiln.spread
// CHECK:   %[[AGAIN:.*]] = scf.if
// CHECK-NEXT: kiln.recall %[[BUFFER]]
// CHECK:   } else {
// CHECK-NEXT: kiln.load
// CHECK:   kiln.store %{{.*}}, %[[AGAIN]]
kiln.kernel @twice(%x: i64 address "x", %N: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %view = kiln.view inout "x" %x shape[%N, %N] strides[%N, %one] : !kiln.tensor<f32, 2>
  %columns = kiln.iota : !kiln.tile<32xi64>
  kiln.spread %N : (i64) -> () {
  ^bb0(%i: i64):
    %rows = kiln.splat %i : !kiln.tile<32xi64>
    %tile = kiln.load %view[%rows, %columns] : !kiln.tensor<f32, 2>, !kiln.tile<32xf32>
    kiln.yield
  }
  kiln.spread %N : (i64) -> () {
  ^bb0(%i: i64):
    %rows = kiln.splat %i : !kiln.tile<32xi64>
    %tile = kiln.load %view[%rows, %columns] : !kiln.tensor<f32, 2>, !kiln.tile<32xf32>
    kiln.store %view[%rows, %columns], %tile : !kiln.tensor<f32, 2>, !kiln.tile<32xf32>
    kiln.yield
  }
  // The loop before has written this tile, and the next is another.
  // CHECK-NOT: kiln.recall
  kiln.spread %N : (i64) -> () {
  ^bb0(%i: i64):
    %rows = kiln.splat %i : !kiln.tile<32xi64>
    %tile = kiln.load %view[%rows, %columns] : !kiln.tensor<f32, 2>, !kiln.tile<32xf32>
    kiln.yield
  }
  kiln.spread %N : (i64) -> () {
  ^bb0(%i: i64):
    %rows = kiln.splat %i : !kiln.tile<32xi64>
    %tile = kiln.load %view[%columns, %rows] : !kiln.tensor<f32, 2>, !kiln.tile<32xf32>
    kiln.yield
  }
}

// CHECK-LABEL: @in_a_branch
// CHECK: kiln.keep
// CHECK: scf.if
// CHECK:   kiln.spread
// CHECK:     kiln.recall
kiln.kernel @in_a_branch(%x: i64 address "x", %N: i64 extent "N", %again: i1 scalar "again") {
  %one = kiln.constant 1 : i64
  %view = kiln.view in "x" %x shape[%N, %N] strides[%N, %one] : !kiln.tensor<f32, 2>
  %columns = kiln.iota : !kiln.tile<32xi64>
  kiln.spread %N : (i64) -> () {
  ^bb0(%i: i64):
    %rows = kiln.splat %i : !kiln.tile<32xi64>
    %tile = kiln.load %view[%rows, %columns] : !kiln.tensor<f32, 2>, !kiln.tile<32xf32>
    kiln.yield
  }
  scf.if %again {
    kiln.spread %N : (i64) -> () {
    ^bb0(%i: i64):
      %rows = kiln.splat %i : !kiln.tile<32xi64>
      %tile = kiln.load %view[%rows, %columns] : !kiln.tensor<f32, 2>, !kiln.tile<32xf32>
      kiln.yield
    }
  }
}
