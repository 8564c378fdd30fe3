// Every operation reads back as it prints, in its own form and in the generic one.
// RUN: kiln-opt %s | kiln-opt | FileCheck %s
// RUN: kiln-opt %s --mlir-print-op-generic | kiln-opt | FileCheck %s

// CHECK: #[[LAYOUT:.+]] = #kiln.layout<registers = [1], lanes = [2, 4, 8, 16, 0], warps = []>
#layout = #kiln.layout<registers = [1], lanes = [2, 4, 8, 16, 0], warps = []>
!floats = !kiln.tile<4x8xf32>
!indices = !kiln.tile<4x8xi64>

// CHECK-LABEL: kiln.kernel @tiles(
// CHECK-NEXT: %x: i64 address "x" multiple_of 16,
// CHECK-NEXT: %x.stride0: i64 stride "x" 0,
// CHECK-NEXT: %scale: f32 scalar "scale",
// CHECK-NEXT: %N: i64 extent "N") attributes {checked, warps = 1 : i32}
kiln.kernel @tiles(%x: i64 address "x" multiple_of 16, %stride: i64 stride "x" 0,
                   %scale: f32 scalar "scale", %n: i64 extent "N")
    attributes {checked, warps = 1 : i32} {
  // CHECK: kiln.constant 1 : i64
  %one = kiln.constant 1 : i64
  // CHECK: %[[VIEW:.+]] = kiln.view inout "x" %x shape[%N] strides[%x.stride0] inplace ["y"] : !kiln.tensor<f32, 1>
  %view = kiln.view inout "x" %x shape[%n] strides[%stride] inplace ["y"] : !kiln.tensor<f32, 1>
  // CHECK: kiln.compare gt %N, %{{.+}} : i64
  %positive = kiln.compare gt %n, %one : i64
  // CHECK: kiln.require %{{.+}}, "needs two"
  kiln.require %positive, "needs two"
  // CHECK: kiln.grid %N, %{{.+}}, %{{.+}}
  %ids:3 = kiln.grid %n, %one, %one
  // CHECK: %[[I:.+]] = kiln.iota : !kiln.tile<4x8xi64>
  %i = kiln.iota : !indices
  // CHECK: %[[OTHER:.+]] = kiln.splat %scale : !kiln.tile<4x8xf32>
  %other = kiln.splat %scale : !floats
  // CHECK: %[[MASK:.+]] = kiln.cast %[[I]] : !kiln.tile<4x8xi64> to !kiln.tile<4x8xi1>
  %mask = kiln.cast %i : !indices to !kiln.tile<4x8xi1>
  // CHECK: %[[V:.+]] = kiln.load %[[VIEW]][%[[I]]] mask %[[MASK]] other %[[OTHER]] {stream} : !kiln.tensor<f32, 1>, !kiln.tile<4x8xf32>
  %v = kiln.load %view[%i] mask %mask other %other {stream} : !kiln.tensor<f32, 1>, !floats
  // CHECK: kiln.unary exp2 %[[V]] : !kiln.tile<4x8xf32>
  %exp = kiln.unary exp2 %v : !floats
  // CHECK: kiln.fma %[[V]], %[[V]], %[[OTHER]]
  %fma = kiln.fma %v, %v, %other : !floats
  // CHECK: kiln.select %[[MASK]], %[[V]], %[[OTHER]]
  %pick = kiln.select %mask, %v, %other : !floats
  // CHECK: kiln.bitcast %[[V]] : !kiln.tile<4x8xf32> to !kiln.tile<4x8xui32>
  %bits = kiln.bitcast %v : !floats to !kiln.tile<4x8xui32>
  // CHECK: kiln.transpose %[[V]] [1, 0] : !kiln.tile<4x8xf32> to !kiln.tile<8x4xf32>
  %turned = kiln.transpose %v [1, 0] : !floats to !kiln.tile<8x4xf32>
  // CHECK: kiln.slice %[[V]] [3, 5] : !kiln.tile<4x8xf32> to !kiln.tile<1x1xf32>
  %corner = kiln.slice %v [3, 5] : !floats to !kiln.tile<1x1xf32>
  // CHECK: kiln.to_scalar %{{.+}} : !kiln.tile<1x1xf32>
  %element = kiln.to_scalar %corner : !kiln.tile<1x1xf32>
  // CHECK: kiln.broadcast %{{.+}} : !kiln.tile<1x1xf32> to !kiln.tile<4x8xf32>
  %wide = kiln.broadcast %corner : !kiln.tile<1x1xf32> to !floats
  // CHECK: kiln.reshape %[[V]] : !kiln.tile<4x8xf32> to !kiln.tile<32xf32>
  %flat = kiln.reshape %v : !floats to !kiln.tile<32xf32>
  // CHECK: kiln.convert_layout %[[V]] : !kiln.tile<4x8xf32> to !kiln.tile<4x8xf32, #[[LAYOUT]]>
  %placed = kiln.convert_layout %v : !floats to !kiln.tile<4x8xf32, #layout>
  // CHECK: kiln.table [3 : i8, -1 : i8] : !kiln.tile<2xi8>
  %table = kiln.table [3 : i8, -1 : i8] : !kiln.tile<2xi8>
  // CHECK: kiln.take %[[V]][%[[I]]] axis 1
  %taken = kiln.take %v[%i] axis 1 : (!floats, !indices) -> !floats
  // CHECK: kiln.reduce %[[V]] axes [1] any_order : (!kiln.tile<4x8xf32>) -> !kiln.tile<4x1xf32>
  // CHECK: kiln.binary max
  %top = kiln.reduce %v axes [1] any_order : (!floats) -> !kiln.tile<4x1xf32> {
  ^bb0(%lower: f32, %higher: f32):
    %max = kiln.binary max %lower, %higher : f32
    kiln.yield %max : f32
  }
  // CHECK: kiln.scan %[[V]], %[[I]] axis 0
  // CHECK: kiln.yield %{{.+}}, %{{.+}} : f32, i64
  %scanned:2 = kiln.scan %v, %i axis 0 : (!floats, !indices) -> (!floats, !indices) {
  ^bb0(%a: f32, %j: i64, %b: f32, %k: i64):
    kiln.yield %a, %k : f32, i64
  }
  // CHECK: kiln.store %[[VIEW]][%[[I]]], %[[V]] mask %[[MASK]] {in_bounds}
  kiln.store %view[%i], %v mask %mask {in_bounds} : !kiln.tensor<f32, 1>, !floats
  // CHECK: kiln.atomic max %[[VIEW]][%N], %scale : !kiln.tensor<f32, 1>, f32
  kiln.atomic max %view[%n], %scale : !kiln.tensor<f32, 1>, f32
  // CHECK: kiln.merged_store %[[VIEW]] at %N steps[], %[[V]] {length = 32 : i64, places = [array<i64: 0, 1, 2, 4, 8, 16>]}
  kiln.merged_store %view at %n steps[], %v {length = 32, places = [array<i64: 0, 1, 2, 4, 8, 16>]}
      : !kiln.tensor<f32, 1>, !floats
  // CHECK: kiln.assert %[[MASK]] : !kiln.tile<4x8xi1>, "index", %[[I]]
  kiln.assert %mask : !kiln.tile<4x8xi1>, "index", %i : !indices
  // CHECK: kiln.print ["n = ", ""], %N : i64
  kiln.print ["n = ", ""], %n : i64
}

// CHECK-LABEL: kiln.kernel @threads(
kiln.kernel @threads(%x: i64 address "x", %flag: i1 scalar "flag") {
  // CHECK: %[[T:.+]] = kiln.coordinate thread
  %t = kiln.coordinate thread
  // CHECK: %[[W:.+]]:2 = kiln.read "x" %x : i64 if %flag else %[[T]], %[[T]] : ui32, ui32 {invariant} -> ui32, ui32
  %w:2 = kiln.read "x" %x : i64 if %flag else %t, %t : ui32, ui32 {invariant} -> ui32, ui32
  // CHECK: %[[H:.+]]:2 = kiln.unpack %[[W]]#0 : ui32 to bf16, bf16
  %h:2 = kiln.unpack %w#0 : ui32 to bf16, bf16
  // CHECK: kiln.shuffle xor %[[T]], %[[H]]#0, %flag : bf16, i1 -> bf16, i1
  %s:2 = kiln.shuffle xor %t, %h#0, %flag : bf16, i1 -> bf16, i1
  // CHECK: %[[P:.+]] = kiln.pack %[[H]]#1, %[[H]]#0 : bf16, bf16 to ui32
  %p = kiln.pack %h#1, %h#0 : bf16, bf16 to ui32
  // CHECK: kiln.write %[[T]] : ui32 if %flag, %[[P]] : ui32
  kiln.write %t : ui32 if %flag, %p : ui32
  // CHECK: kiln.barrier
  kiln.barrier
  // CHECK: kiln.update add "x" %x if %flag, %[[P]] : ui32
  kiln.update add "x" %x if %flag, %p : ui32
  // CHECK: kiln.note atomic_add "x"[%x] if[%flag]
  kiln.note atomic_add "x"[%x] if[%flag]
}
