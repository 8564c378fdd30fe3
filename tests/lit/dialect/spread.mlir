// RUN: kiln-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @valid
// CHECK: kiln.spread %N, %x : (i64, f32) -> !kiln.tile<128xf32>
// CHECK: kiln.post
// CHECK: kiln.keep
// CHECK: kiln.recall
kiln.kernel @valid(%N: i64 extent "N", %x: f32 scalar "x") {
  %sums = kiln.spread %N, %x : (i64, f32) -> !kiln.tile<128xf32> {
  ^bb0(%i: i64, %sum: f32):
    kiln.yield %sum : f32
  }
  %ways = kiln.shared_alloc program : !kiln.shared<128xf32>
  kiln.post %ways[%N], %x : !kiln.shared<128xf32>, f32
  %kept = kiln.shared_alloc kept : !kiln.shared<2xf32, #kiln.shared_layout<[1]>>
  %pair = kiln.splat %x : !kiln.tile<2xf32>
  kiln.keep %kept[%N], %pair : !kiln.shared<2xf32, #kiln.shared_layout<[1]>>, !kiln.tile<2xf32>
  %again = kiln.recall %kept[%N] : !kiln.shared<2xf32, #kiln.shared_layout<[1]>>, !kiln.tile<2xf32>
}

// -----

kiln.kernel @nested(%N: i64 extent "N") {
  kiln.spread %N : (i64) -> () {
  ^bb0(%i: i64):
    // expected-error @+1 {{cannot be within another}}
    kiln.spread %N : (i64) -> () {
    ^bb0(%j: i64):
      kiln.yield
    }
    kiln.yield
  }
}

// -----

kiln.kernel @few_ways(%N: i64 extent "N") {
  // expected-error @+1 {{must give a tile of 128 for each initial value}}
  %lasts = kiln.spread %N, %N : (i64, i64) -> !kiln.tile<64xi64> {
  ^bb0(%i: i64, %last: i64):
    kiln.yield %i : i64
  }
}

// -----

kiln.kernel @no_yield(%N: i64 extent "N") {
  // expected-error @+1 {{must yield a scalar like each initial value}}
  %lasts = kiln.spread %N, %N : (i64, i64) -> !kiln.tile<128xi64> {
  ^bb0(%i: i64, %last: i64):
    kiln.yield
  }
}

// -----

kiln.kernel @private_ways(%N: i64 extent "N") {
  %ways = kiln.shared_alloc : !kiln.shared<128xi64>
  // expected-error @+1 {{needs a buffer of the program space}}
  kiln.post %ways[%N], %N : !kiln.shared<128xi64>, i64
}

// -----

kiln.kernel @other_tile(%N: i64 extent "N") {
  %kept = kiln.shared_alloc kept : !kiln.shared<2xf32, #kiln.shared_layout<[1]>>
  // expected-error @+1 {{cannot hold all of}}
  %again = kiln.recall %kept[%N] : !kiln.shared<2xf32, #kiln.shared_layout<[1]>>, !kiln.tile<4xf32>
}
