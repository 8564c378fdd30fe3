// RUN: kiln-opt %s --choose-warps | FileCheck %s
// RUN: kiln-opt %s --schedule warps=16 --choose-warps | FileCheck %s --check-prefix=GIVEN

// GIVEN-COUNT-3: warps = 16

// CHECK: @scalars() attributes {warps = 1
kiln.kernel @scalars() {}

// CHECK: @sixteen_each() attributes {warps = 2
kiln.kernel @sixteen_each() {
  %small = kiln.iota : !kiln.tile<8xi64>
  %large = kiln.iota : !kiln.tile<4x256xi64>
}

// CHECK: @largest() attributes {warps = 32
kiln.kernel @largest() {
  %i = kiln.iota : !kiln.tile<65536xi64>
}
