// RUN: kiln-opt %s --machine sm_90a --plan-products --delay-settles | FileCheck %s

!a = !kiln.tile<64x64xbf16>
!c = !kiln.tile<64x64xf32>

// The first result is used while the second product runs.
// CHECK:      %[[FIRST:.+]] = kiln.multiply wgmma
// CHECK-NOT:  kiln.settle
// CHECK:      %[[SECOND:.+]] = kiln.multiply wgmma
// CHECK-NEXT: kiln.settle %[[FIRST]] {{.+}} pending 1
// CHECK-NEXT: kiln.unary exp
// CHECK-NEXT: kiln.settle %[[SECOND]]
// CHECK-NOT:  pending
kiln.kernel @two() {
  %i = kiln.iota : !kiln.tile<64x64xi64>
  %a = kiln.cast %i : !kiln.tile<64x64xi64> to !a
  %start = kiln.cast %i : !kiln.tile<64x64xi64> to !c
  %other = kiln.unary neg %start : !c
  %first = kiln.dot %a, %a, %start : !a, !a, !c
  %second = kiln.dot %a, %a, %other : !a, !a, !c
  %grown = kiln.unary exp %first : !c
  %used = kiln.compare lt %grown, %second : !c
  kiln.assert %used : !kiln.tile<64x64xi1>, "used"
}
