// RUN: kiln-opt %s --expand-spreads | FileCheck %s
// RUN: kiln-opt %s --eliminate-dead-values --expand-spreads | FileCheck %s --check-prefix=LIVE

// CHECK: %[[SUMS:.*]] = kiln.shared_alloc program : !kiln.shared<128xf32
// CHECK: %[[INDEX:.*]], %[[BITS:.*]], %{{.*}} = kiln.team
// CHECK: %[[FIRST:.*]] = kiln.binary and %[[INDEX]]
// CHECK: %[[TEAMS:.*]] = kiln.binary shl %{{.*}}, %[[BITS]]
// CHECK: scf.for %{{.*}} = %[[FIRST]] to %N step %[[TEAMS]]
// CHECK:   kiln.shared_take %[[SUMS]]
// CHECK:   %[[SUM:.*]] = kiln.binary add {{.*}} : f32
// CHECK:   kiln.post %[[SUMS]][%{{.*}}], %[[SUM]]
// CHECK: }
// CHECK: %[[POSTED:.*]] = kiln.shared_load %[[SUMS]]
// CHECK: kiln.select %{{.*}}, %[[POSTED]]

// LIVE: kiln.shared_alloc program : !kiln.shared<128xf32
// LIVE-NOT: kiln.shared_alloc
// LIVE-LABEL: @rarely
kiln.kernel @sums(%y: i64 address "y", %N: i64 extent "N", %x: f32 scalar "x") {
  %view = kiln.view out "y" %y shape[%N] strides[%N] : !kiln.tensor<f32, 1>
  %sums, %unused = kiln.spread %N, %x, %N : (i64, f32, i64) -> (!kiln.tile<128xf32>, !kiln.tile<128xi64>) {
  ^bb0(%i: i64, %sum: f32, %last: i64):
    %next = kiln.binary add %sum, %x : f32
    kiln.yield %next, %i : f32, i64
  }
  %ways = kiln.iota : !kiln.tile<128xi64>
  kiln.store %view[%ways], %sums : !kiln.tensor<f32, 1>, !kiln.tile<128xf32>
}

// A value that only a branch uses is read there.
// CHECK-LABEL: @rarely
// CHECK-NOT: kiln.shared_take
// CHECK: scf.if
// CHECK: } else {
// CHECK:   kiln.shared_take
kiln.kernel @rarely(%y: i64 address "y", %N: i64 extent "N", %x: f32 scalar "x", %first: i1 scalar "first") {
  %view = kiln.view out "y" %y shape[%N] strides[%N] : !kiln.tensor<f32, 1>
  %sums = kiln.spread %N, %x : (i64, f32) -> !kiln.tile<128xf32> {
  ^bb0(%i: i64, %sum: f32):
    %next = scf.if %first -> f32 {
      scf.yield %x : f32
    } else {
      %more = kiln.binary add %sum, %x : f32
      scf.yield %more : f32
    }
    kiln.yield %next : f32
  }
  %ways = kiln.iota : !kiln.tile<128xi64>
  kiln.store %view[%ways], %sums : !kiln.tensor<f32, 1>, !kiln.tile<128xf32>
}
