// RUN: kiln-opt %s --speculate-branches | FileCheck %s

// CHECK-LABEL: @scalars
// CHECK:      %[[SQUARE:.+]] = kiln.binary mul %n, %n
// CHECK-NEXT: %[[SMALL:.+]] = kiln.compare lt %[[SQUARE]], %n
// CHECK-NEXT: %[[NUMBER:.+]] = kiln.select %flag, %[[SQUARE]], %n
// CHECK-NEXT: %[[BOTH:.+]] = kiln.binary and %flag, %[[SMALL]]
// CHECK-NEXT: kiln.print {{.+}} %[[NUMBER]], %[[BOTH]]
kiln.kernel @scalars(%n: i64 scalar "n", %flag: i1 scalar "flag") {
  %false = kiln.constant false
  %results:2 = scf.if %flag -> (i64, i1) {
    %square = kiln.binary mul %n, %n : i64
    %small = kiln.compare lt %square, %n : i64
    scf.yield %square, %small : i64, i1
  } else {
    scf.yield %n, %false : i64, i1
  }
  kiln.print ["", "", ""], %results#0, %results#1 : i64, i1
}

// Work on tiles is too dear to do for nothing, and an effect must not happen.
// CHECK-LABEL: @kept
// CHECK-COUNT-2: scf.if
kiln.kernel @kept(%flag: i1 scalar "flag") {
  %i = kiln.iota : !kiln.tile<8xi64>
  %tile = scf.if %flag -> !kiln.tile<8xi64> {
    %square = kiln.binary mul %i, %i : !kiln.tile<8xi64>
    scf.yield %square : !kiln.tile<8xi64>
  } else {
    scf.yield %i : !kiln.tile<8xi64>
  }
  scf.if %flag {
    kiln.print ["yes"]
  }
}
