// RUN: kiln-opt %s --assume 16,contiguous,=1,1,8 --apply-assumptions | FileCheck %s

// CHECK:      kiln.kernel @rows(
// CHECK-NEXT:   %x: i64 address "x" multiple_of 16,
// CHECK-NEXT:   %M: i64 extent "M",
// CHECK-NEXT:   %N: i64 extent "N" multiple_of 8)
// CHECK-NEXT:   %[[ONE:.+]] = kiln.constant 1 : i64
// CHECK:        kiln.view in "x" %x shape[%M, %N] strides[%N, %[[ONE]]]
kiln.kernel @rows(%x: i64 address "x", %row: i64 stride "x" 0, %column: i64 stride "x" 1,
                  %m: i64 extent "M", %n: i64 extent "N") {
  %view = kiln.view in "x" %x shape[%m, %n] strides[%row, %column] : !kiln.tensor<f32, 2>
}
