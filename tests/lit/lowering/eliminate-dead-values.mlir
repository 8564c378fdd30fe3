// RUN: kiln-opt %s --eliminate-dead-values | FileCheck %s

// The product only feeds itself and goes. The step is unused after the loop, but the sum needs it.
// CHECK-LABEL: @loop
// CHECK:      %[[RESULTS:.*]]:2 = scf.for {{.*}} iter_args(%[[SUM:.*]] = %{{.*}}, %[[STEP:.*]] = %{{.*}}) -> (i64, i64)
// CHECK-NEXT:   %[[NEW_SUM:.*]] = kiln.binary add %[[SUM]], %[[STEP]]
// CHECK-NEXT:   %[[NEW_STEP:.*]] = kiln.binary add %[[STEP]],
// CHECK-NEXT:   scf.yield %[[NEW_SUM]], %[[NEW_STEP]]
// CHECK:      kiln.print {{.*}} %[[RESULTS]]#0
kiln.kernel @loop(%n: i64 scalar "n") {
  %results:3 = scf.for %i = %n to %n step %n iter_args(%product = %n, %sum = %n, %step = %n)
      -> (i64, i64, i64) : i64 {
    %new_product = kiln.binary mul %product, %sum : i64
    %new_sum = kiln.binary add %sum, %step : i64
    %new_step = kiln.binary add %step, %i : i64
    scf.yield %new_product, %new_sum, %new_step : i64, i64, i64
  }
  kiln.print ["", ""], %results#1 : i64
}

// A loop with an effect keeps what its condition needs, and no more.
// CHECK-LABEL: @while
// CHECK:      scf.while (%{{[^,]*}}) : (i64) -> i64
// CHECK-NOT:  mul
// CHECK:      kiln.print
// CHECK-NEXT: kiln.binary add
// CHECK-NEXT: scf.yield %{{.*}} : i64
kiln.kernel @while(%n: i64 scalar "n") {
  %results:2 = scf.while (%product = %n, %count = %n) : (i64, i64) -> (i64, i64) {
    %more = kiln.compare eq %count, %n : i64
    scf.condition(%more) %product, %count : i64, i64
  } do {
  ^bb0(%product: i64, %count: i64):
    %new_product = kiln.binary mul %product, %count : i64
    kiln.print ["again"]
    %new_count = kiln.binary add %count, %n : i64
    scf.yield %new_product, %new_count : i64, i64
  }
}

// A branch loses its unused result, and one with no used result goes whole.
// CHECK-LABEL: @branches
// CHECK:      %[[KEPT:.*]] = scf.if %{{.*}} -> (i64)
// CHECK-NEXT:   kiln.binary add
// CHECK-NOT:  {{mul|scf.if}}
// CHECK:      kiln.print {{.*}} %[[KEPT]]
kiln.kernel @branches(%n: i64 scalar "n", %flag: i1 scalar "flag") {
  %results:2 = scf.if %flag -> (i64, i64) {
    %square = kiln.binary mul %n, %n : i64
    %double = kiln.binary add %n, %n : i64
    scf.yield %square, %double : i64, i64
  } else {
    scf.yield %n, %n : i64, i64
  }
  %unused = scf.if %flag -> i64 {
    scf.yield %results#0 : i64
  } else {
    scf.yield %n : i64
  }
  kiln.print ["", ""], %results#1 : i64
}
