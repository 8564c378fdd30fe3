// RUN: kiln-opt %s --simplify | FileCheck %s

// Division floors and never traps, and a long shift empties the value.
// CHECK-LABEL: @integers
// CHECK-DAG: %[[MINUS_4:.+]] = kiln.constant -4 : i8
// CHECK-DAG: %[[ONE:.+]] = kiln.constant 1 : i8
// CHECK-DAG: %[[ZERO:.+]] = kiln.constant 0 : i8
// CHECK-DAG: %[[MINUS_1:.+]] = kiln.constant -1 : i8
// CHECK-DAG: %[[LOWEST:.+]] = kiln.constant -128 : i8
// CHECK-DAG: %[[WRAPPED:.+]] = kiln.constant 65529 : ui16
// CHECK: kiln.print {{.*}}, %[[MINUS_4]], %[[ONE]], %[[ZERO]], %[[ZERO]], %[[MINUS_1]], %[[LOWEST]], %[[WRAPPED]] :
kiln.kernel @integers() {
  %minus7 = kiln.constant -7 : i8
  %minus1 = kiln.constant -1 : i8
  %lowest = kiln.constant -128 : i8
  %zero = kiln.constant 0 : i8
  %two = kiln.constant 2 : i8
  %0 = kiln.binary floor_div %minus7, %two : i8
  %1 = kiln.binary mod %minus7, %two : i8
  %2 = kiln.binary floor_div %minus7, %zero : i8
  %3 = kiln.binary shl %two, %minus1 : i8
  %4 = kiln.binary shr %minus7, %minus7 : i8
  %5 = kiln.binary floor_div %lowest, %minus1 : i8
  %6 = kiln.cast %minus7 : i8 to ui16
  kiln.print ["", "", "", "", "", "", "", ""], %0, %1, %2, %3, %4, %5, %6
      : i8, i8, i8, i8, i8, i8, ui16
}

// x + 0 turns -0 into +0, and each cast rounds, so none of these may go.
// CHECK-LABEL: @floats
// CHECK: kiln.binary add
// CHECK: kiln.cast %{{.+}} : f32 to bf16
// CHECK: kiln.cast %{{.+}} : bf16 to f32
kiln.kernel @floats(%x: f32 scalar "x") {
  %zero = kiln.constant 0.0 : f32
  %0 = kiln.binary add %x, %zero : f32
  %1 = kiln.cast %0 : f32 to bf16
  %2 = kiln.cast %1 : bf16 to f32
  kiln.print ["", ""], %2 : f32
}

// CHECK-LABEL: @splats
// CHECK-NOT: tile
// CHECK: %[[SQUARE:.+]] = kiln.binary mul %x, %x : f32
// CHECK-NEXT: kiln.print {{.*}}, %[[SQUARE]]
kiln.kernel @splats(%x: f32 scalar "x") {
  %0 = kiln.splat %x : !kiln.tile<8xf32>
  %1 = kiln.binary mul %0, %0 : !kiln.tile<8xf32>
  %2 = kiln.slice %1 [3] : !kiln.tile<8xf32> to !kiln.tile<1xf32>
  %3 = kiln.to_scalar %2 : !kiln.tile<1xf32>
  kiln.print ["", ""], %3 : f32
}
