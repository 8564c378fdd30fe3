// RUN: kiln-opt %s --prove-masks | FileCheck %s

!i = !kiln.tile<8xi64>
!mask = !kiln.tile<8xi1>

// Tiles of 8 fit an extent that is a multiple of 8, and may overhang a multiple of 4.
// CHECK-LABEL: @tiles
// CHECK:      scf.for
// CHECK:        %[[TRUE:.+]] = kiln.constant true
// CHECK-NEXT:   %[[ALL:.+]] = kiln.splat %[[TRUE]]
// CHECK-NEXT:   kiln.assert %[[ALL]]
// CHECK:      scf.for
// CHECK:        %[[UNKNOWN:.+]] = kiln.compare lt
// CHECK-NEXT:   kiln.assert %[[UNKNOWN]]
kiln.kernel @tiles(%n: i64 extent "N" multiple_of 8, %m: i64 extent "M" multiple_of 4) {
  %zero = kiln.constant 0 : i64
  %eight = kiln.constant 8 : i64
  %i = kiln.iota : !i
  scf.for %start = %zero to %n step %eight : i64 {
    %starts = kiln.splat %start : !i
    %index = kiln.binary add %starts, %i : !i
    %bound = kiln.splat %n : !i
    %inside = kiln.compare lt %index, %bound : !i
    kiln.assert %inside : !mask, "N"
  }
  scf.for %start = %zero to %m step %eight : i64 {
    %starts = kiln.splat %start : !i
    %index = kiln.binary add %starts, %i : !i
    %bound = kiln.splat %m : !i
    %inside = kiln.compare lt %index, %bound : !i
    kiln.assert %inside : !mask, "M"
  }
}
