// RUN: kiln-opt %s --expand-exchanges --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=kiln.barrier

#rows = #kiln.layout<registers = [32, 64, 128, 256], lanes = [1, 2, 4, 8, 16], warps = [512]>
#columns = #kiln.layout<registers = [1, 2, 4, 8], lanes = [32, 64, 128, 256, 512], warps = [16]>
#lanes = #kiln.layout<registers = [32, 64, 128, 256], lanes = [2, 1, 4, 8, 16], warps = [512]>
!rows = !kiln.tile<32x32xf32, #rows>

// Only the conversion that crosses warps needs a buffer.
// CHECK-LABEL: @conversions
// CHECK:      %[[TILE:.+]] = kiln.splat
// CHECK-NEXT: kiln.convert_layout %[[TILE]]
// CHECK-NEXT: %[[BUFFER:.+]] = kiln.shared_alloc : !kiln.shared<32x32xf32,
// CHECK-NEXT: kiln.shared_store %[[BUFFER]], %[[TILE]] :
// CHECK-NEXT: kiln.shared_load %[[BUFFER]] : {{.+}} warps = [16]
// CHECK-NEXT: }
kiln.kernel @conversions(%x: f32 scalar "x") attributes {warps = 2 : i32} {
  %tile = kiln.splat %x : !rows
  %near = kiln.convert_layout %tile : !rows to !kiln.tile<32x32xf32, #lanes>
  %far = kiln.convert_layout %tile : !rows to !kiln.tile<32x32xf32, #columns>
}

#pairs = #kiln.layout<registers = [1], lanes = [2, 0, 0, 0, 0], warps = [4]>
#one = #kiln.layout<registers = [], lanes = [0, 0, 0, 0, 0], warps = [0]>
!pairs = !kiln.tile<8xf32, #pairs>

// A step in registers, one across lanes, and then one across warps, which sends two numbers.
// CHECK-LABEL: @reduction
// CHECK:      kiln.split %{{.+}} bit 0 unordered : !kiln.tile<8xf32
// CHECK-NEXT: kiln.combine
// CHECK:      kiln.split %{{.+}} bit 0 unordered : !kiln.tile<4xf32
// CHECK-NEXT: %[[PARTIAL:.+]] = kiln.combine
// CHECK:      %[[BUFFER:.+]] = kiln.shared_alloc : !kiln.shared<2xf32, #kiln.shared_layout<[1]>>
// CHECK-NEXT: kiln.shared_store %[[BUFFER]], %[[PARTIAL]]
// CHECK-NEXT: %[[ALL:.+]] = kiln.shared_load %[[BUFFER]] {{.+}}registers = [1],
// CHECK-NEXT: kiln.split %[[ALL]] bit 0
// CHECK-NEXT: kiln.combine
kiln.kernel @reduction(%x: f32 scalar "x") attributes {warps = 2 : i32} {
  %tile = kiln.splat %x : !pairs
  %sum = kiln.reduce %tile axes [0] : (!pairs) -> !kiln.tile<1xf32, #one> {
  ^bb0(%a: f32, %b: f32):
    %0 = kiln.binary add %a, %b : f32
    kiln.yield %0 : f32
  }
}

// Up to the whole axis, and down again, with one exchange.
// CHECK-LABEL: @scan
// CHECK-COUNT-2: kiln.split
// CHECK:      kiln.shared_load
// CHECK-NEXT: kiln.split
// CHECK-NEXT: kiln.join
// CHECK-NOT:  kiln.shared
// CHECK:      kiln.combine {{.+}} along 1 :
// CHECK:      kiln.combine {{.+}} along 3 :
// CHECK:      kiln.combine {{.+}} along 7 :
kiln.kernel @scan(%x: f32 scalar "x") attributes {warps = 2 : i32} {
  %tile = kiln.splat %x : !pairs
  %sums = kiln.scan %tile axis 0 : (!pairs) -> !pairs {
  ^bb0(%a: f32, %b: f32):
    %0 = kiln.binary add %a, %b : f32
    kiln.yield %0 : f32
  }
}

#large = #kiln.layout<registers = [1, 2, 256, 512, 1024, 2048, 4096], lanes = [4, 8, 16, 32, 64],
                      warps = [128]>
!large = !kiln.tile<8192xi64, #large>

// 64 KB go through 32 KB, in two parts.
// CHECK-LABEL: @take
// CHECK:      %[[BUFFER:.+]] = kiln.shared_alloc {{.+}} 1024, 2048, 0]>>
// CHECK-NEXT: kiln.shared_store %[[BUFFER]], %
// CHECK-NEXT: %[[FIRST:.+]] = kiln.shared_take %[[BUFFER]][%{{.+}}] axis 0 :
// CHECK-NEXT: kiln.shared_store %[[BUFFER]] part 4096,
// CHECK-NEXT: kiln.shared_take %[[BUFFER]][%{{.+}}] axis 0 part 4096 other %[[FIRST]]
kiln.kernel @take() attributes {warps = 2 : i32} {
  %i = kiln.iota : !large
  %far = kiln.binary add %i, %i : !large
  %taken = kiln.take %i[%far] axis 0 : (!large, !large) -> !large
}

// CHECK-LABEL: @take_within_warps
// CHECK-NOT: kiln.shared_alloc
// CHECK: kiln.take
kiln.kernel @take_within_warps() attributes {warps = 2 : i32} {
  %i = kiln.iota : !large
  %taken = kiln.take %i[%i] axis 0 : (!large, !large) -> !large
}

// CHECK-LABEL: @merged
// CHECK:      %[[BUFFER:.+]] = kiln.shared_alloc : !kiln.shared<24xf32>
// CHECK-NEXT: kiln.shared_scatter %[[BUFFER]],
// CHECK-NEXT: kiln.shared_copy %[[BUFFER]] to %{{.+}} at %N steps[]
kiln.kernel @merged(%y: i64 address "y", %n: i64 extent "N", %x: f32 scalar "x")
    attributes {warps = 2 : i32} {
  %view = kiln.view out "y" %y shape[%n] strides[%n] : !kiln.tensor<f32, 1>
  %v = kiln.splat %x : !pairs
  kiln.merged_store %view at %n steps[], %v, %v, %v
      {length = 24, places = [array<i64: 0, 3, 6, 12>, array<i64: 1, 3, 6, 12>, array<i64: 2, 3, 6, 12>]}
      : !kiln.tensor<f32, 1>, !pairs, !pairs, !pairs
}
