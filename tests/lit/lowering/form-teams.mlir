// RUN: kiln-opt %s --form-teams | FileCheck %s
// RUN: kiln-opt %s --form-teams --machine sm_80 | FileCheck %s --check-prefix=OLD
// RUN: kiln-opt %s --form-teams --schedule 'warps=32, cluster=8' | FileCheck %s --check-prefix=WIDE
// RUN: kiln-opt %s --form-teams --schedule pack=4 | FileCheck %s --check-prefix=PACKED

// CHECK: "small") attributes {cluster = 0 : i32, slots = 0 : i32, teams = 0 : i32, warps = 1 : i32}
// OLD: "small") attributes {slots = 0 : i32, teams = 0 : i32, warps = 1 : i32}
// WIDE: "small") attributes {cluster = 4 : i32, teams = 32 : i32, warps = 1 : i32}
// PACKED: "small") attributes {slots = 4 : i32, warps = 1 : i32}
kiln.kernel @small(%N: i64 extent "small") attributes {warps = 4 : i32} {
  %x, %y, %z = kiln.grid %N, %N, %N
  %index, %bits, %rounds = kiln.team
  %tile = kiln.iota : !kiln.tile<1024xi64>
}

// A team of several warps has its block to itself.
// CHECK: "large") attributes {cluster = 0 : i32, warps = 4 : i32}
// OLD: "large") attributes {warps = 4 : i32}
// PACKED: "large") attributes {cluster = 0 : i32, warps = 4 : i32}
kiln.kernel @large(%N: i64 extent "large") attributes {warps = 4 : i32} {
  %x, %y, %z = kiln.grid %N, %N, %N
  %index, %bits, %rounds = kiln.team
  %tile = kiln.iota : !kiln.tile<2048xi64>
}

// CHECK: "plain") attributes {slots = 0 : i32, warps = 1 : i32}
// PACKED: "plain") attributes {slots = 4 : i32, warps = 1 : i32}
kiln.kernel @plain(%N: i64 extent "plain") attributes {warps = 1 : i32} {
  %x, %y, %z = kiln.grid %N, %N, %N
}

// PACKED: @placeless() attributes {warps = 1 : i32}
kiln.kernel @placeless() attributes {warps = 1 : i32} {}
