// Products, rings and the units' instructions read back as they print. Each rule has a case that
// breaks it.
// RUN: split-file %s %t
// RUN: kiln-opt %S/../lowering/Inputs/product.mlir | kiln-opt | FileCheck %s
// RUN: kiln-opt %S/../lowering/Inputs/product.mlir --machine sm_90a --schedule pack=2 --plan-products \
// RUN:   --pipeline-products --order-programs --store-boxes | kiln-opt | FileCheck %s --check-prefix=RING
// RUN: kiln-opt %S/../lowering/Inputs/product.mlir --plan-products --pipeline-products | kiln-opt \
// RUN:   | FileCheck %s --check-prefix=FETCH
// RUN: kiln-opt %S/../lowering/Inputs/product.mlir --machine sm_90a --schedule pack=2 --lower | kiln-opt \
// RUN:   | FileCheck %s --check-prefix=GROUP
// RUN: kiln-opt %S/../lowering/Inputs/product.mlir --lower | kiln-opt | FileCheck %s --check-prefix=WARP
// RUN: kiln-opt %t/invalid.mlir --split-input-file --verify-diagnostics

// CHECK: kiln.dot {{.+}} : !kiln.tile<64x64xbf16>, !kiln.tile<64x64xbf16>, !kiln.tile<64x64xf32>

// RING-DAG: kiln.fetch_box %{{.+}} by #map{{.*}} from
// RING-DAG: kiln.multiply wgmma in #layout
// RING-DAG: kiln.store_box
// FETCH: kiln.fetch %{{.+}} from %{{.+}} other

// GROUP-DAG: kiln.gate_init
// GROUP-DAG: kiln.read_box #map
// GROUP-DAG: kiln.group_mma bf16{{.+}} b_panels = #kiln.panels<line 128, panel 8192, transposed true, [0, 2048, 4096, 6144]>
// GROUP-DAG: kiln.group_wait 1
// GROUP-DAG: kiln.write_box #map
// WARP-DAG: kiln.read_chunk "x"
// WARP-DAG: kiln.gate_follow
// WARP-DAG: kiln.read_cells %{{.+}} {transposed}
// WARP-DAG: kiln.warp_mma bf16

//--- invalid.mlir
kiln.kernel @k() {
  %a = kiln.iota : !kiln.tile<2x4xi8>
  %c = kiln.iota : !kiln.tile<2x4xi32>
  // expected-error @+1 {{multiplies [M, K] by [K, N], but found}}
  %0 = kiln.dot %a, %a, %c : !kiln.tile<2x4xi8>, !kiln.tile<2x4xi8>, !kiln.tile<2x4xi32>
}

// -----

kiln.kernel @k() {
  %a = kiln.iota : !kiln.tile<2x2xi32>
  // expected-error @+1 {{takes two operands of bf16, f16, f32 or i8, but found}}
  %0 = kiln.dot %a, %a, %a : !kiln.tile<2x2xi32>, !kiln.tile<2x2xi32>, !kiln.tile<2x2xi32>
}

// -----

kiln.kernel @k() {
  %a = kiln.iota : !kiln.tile<2x2xi8>
  // expected-error @+1 {{must give shape [2, 2] of 'i32'}}
  %0 = kiln.dot %a, %a, %a : !kiln.tile<2x2xi8>, !kiln.tile<2x2xi8>, !kiln.tile<2x2xi8>
}

// -----

#layout = #kiln.layout<registers = [1, 2], lanes = [0, 0, 0, 0, 0], warps = []>
!b = !kiln.shared<2x2xi8>
kiln.kernel @k() {
  %b = kiln.shared_alloc : !b
  %c = kiln.iota : !kiln.tile<2x2xi32>
  // expected-error @+1 {{cannot multiply 'i8' by fma}}
  %0 = kiln.multiply fma in #layout %b, %b, %c {number = 0 : i32} : !b, !b, !kiln.tile<2x2xi32>
}

// -----

kiln.kernel @k() {
  %gates = kiln.shared_alloc : !kiln.shared<3xui64>
  // expected-error @+1 {{needs two gates of ui64 for each stage}}
  kiln.ring_open %gates {box_bytes = 0 : i32} : !kiln.shared<3xui64>
}

// -----

kiln.kernel @k() {
  %gates = kiln.shared_alloc : !kiln.shared<3x2xui64>
  // expected-error @+1 {{is in a ring that is never opened}}
  %0 = kiln.shared_alloc in %gates : !kiln.shared<3x2xui64> : !kiln.shared<8xi8>
}

// -----

#map = #kiln.tensor_map<"x", bytes 1, axes[1, 0], columns 16, rows 8>
kiln.kernel @k(%x: i64 address "x") {
  %view = kiln.view in "x" %x shape[%x, %x] strides[%x, %x] : !kiln.tensor<i8, 2>
  %buffer = kiln.shared_alloc : !kiln.shared<8x16xi8>
  // expected-error @+1 {{needs a buffer that is in a ring}}
  kiln.fetch_box %buffer by #map from %view[%x, %x] : !kiln.shared<8x16xi8>, !kiln.tensor<i8, 2>
}

// -----

#map = #kiln.tensor_map<"x", bytes 1, axes[1, 0], columns 16, rows 8>
kiln.kernel @k() {
  %at = kiln.constant 0 : ui32
  %row = kiln.constant 0 : i32
  // expected-error @+1 {{needs one index for each of 2 axes, but has 1}}
  kiln.write_box #map[%row] from %at
}

// -----

kiln.kernel @k() {
  %at = kiln.constant 0 : ui32
  // expected-error @+1 {{reads 2 or 4 cells, but found 1}}
  %0 = kiln.read_cells %at -> ui32
}

// -----

kiln.kernel @k() {
  %w = kiln.constant 0 : ui32
  %s = kiln.constant 0 : i32
  // expected-error @+1 {{needs 4 cells of a, 2 of b and 4 sums}}
  %0 = kiln.warp_mma i8 [%w] [%w] [%s] : i32 -> i32
}

// -----

kiln.kernel @k() {
  %w = kiln.constant 0 : ui32
  // expected-error @+1 {{needs a start and a result of f32 for each sum}}
  %0:4 = kiln.group_mma f16 [%w, %w, %w, %w] %w {bands = 1 : i32, b_panels = #kiln.panels<line 32, panel 256, transposed false, [0]>} -> i32, i32, i32, i32
}
