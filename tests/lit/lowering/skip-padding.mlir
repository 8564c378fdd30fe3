// RUN: kiln-opt %s --schedule warps=1 --choose-warps --skip-padding | FileCheck %s
// RUN: kiln-opt %s --schedule warps=2 --choose-warps --skip-padding | FileCheck %s --check-prefix=COARSE
// RUN: kiln-opt %s --schedule warps=4 --choose-warps --skip-padding | FileCheck %s --check-prefix=NONE

// Each clamp keeps the extent a multiple of 16.
// CHECK-DAG:  %[[LEAST:.+]] = kiln.constant 1040 : i64
// CHECK-DAG:  %[[MOST:.+]] = kiln.constant 1280 : i64
// CHECK:      scf.if
// CHECK-NEXT:   %[[ABOVE:.+]] = kiln.binary max %N, %[[LEAST]]
// CHECK-NEXT:   kiln.binary min %[[ABOVE]], %[[MOST]]
// CHECK-COUNT-3: kiln.store
// CHECK-NOT:  kiln.store

// With 32 elements a thread, it can skip a quarter but not an eighth.
// COARSE-COUNT-2: kiln.store
// COARSE-NOT: kiln.store

// NONE-NOT: scf.if

!i = !kiln.tile<2048xi64>
!t = !kiln.tensor<i64, 1>

kiln.kernel @row(%y: i64 address "y", %n: i64 extent "N" multiple_of 16) {
  %one = kiln.constant 1 : i64
  %view = kiln.view out "y" %y shape[%n] strides[%one] : !t
  %cols = kiln.iota : !i
  %width = kiln.splat %n : !i
  %inside = kiln.compare lt %cols, %width : !i
  kiln.store %view[%cols], %cols mask %inside {in_bounds} : !t, !i
}
