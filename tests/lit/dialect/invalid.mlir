// RUN: kiln-opt %s --split-input-file --verify-diagnostics

kiln.kernel @k() {
  // expected-error @+1 {{each axis of a tile is a power of two, but found 3}}
  %0 = kiln.iota : !kiln.tile<3xi64>
}

// -----

kiln.kernel @k() {
  // expected-error @+1 {{a tile has at most 65536 elements, but found 2^17}}
  %0 = kiln.iota : !kiln.tile<512x256xi64>
}

// -----

kiln.kernel @k() {
  // expected-error @+1 {{'i7' is not an element type}}
  %0 = kiln.iota : !kiln.tile<4xi7>
}

// -----

// expected-error @+1 {{a layout has 5 lane bits, but found 2}}
#bad = #kiln.layout<registers = [], lanes = [1, 2], warps = []>

// -----

// expected-error @+1 {{each mask of a layout is 0 or a bit of its own, but found 1}}
#bad = #kiln.layout<registers = [1], lanes = [1, 0, 0, 0, 0], warps = []>

// -----

#layout = #kiln.layout<registers = [1], lanes = [0, 0, 0, 0, 0], warps = []>
// expected-error @+1 {{a layout covers just the tile's 2 index bits, but its masks add up to 1}}
!bad = !kiln.tile<4xf32, #layout>

// -----

// expected-error @+1 {{argument 0 must be i64, but is 'f32'}}
kiln.kernel @k(%n: f32 extent "N") {}

// -----

// expected-error @+1 {{can assume only multiples of powers of two, but found 3}}
kiln.kernel @k(%n: i64 extent "N" multiple_of 3) {}

// -----

// expected-error @+1 {{needs a power of two up to 32 for its warps, but found 3}}
kiln.kernel @k() attributes {warps = 3 : i32} {}

// -----

kiln.kernel @k(%a: bf16 scalar "a") {
  // expected-error @+1 {{takes integers, f32 or f64, but found 'bf16'}}
  %0 = kiln.binary add %a, %a : bf16
}

// -----

kiln.kernel @k(%a: f32 scalar "a") {
  // expected-error @+1 {{takes integers, but found 'f32'}}
  %0 = kiln.binary shl %a, %a : f32
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  // expected-error @+1 {{takes f32, but found 'i64'}}
  %0 = kiln.unary exp %n : i64
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  // expected-error @+1 {{takes f32 or f64, but found 'i64'}}
  %0 = kiln.fma %n, %n, %n : i64
}

// -----

kiln.kernel @k(%a: bf16 scalar "a") {
  // expected-error @+1 {{takes no storage type, but found 'bf16'}}
  %0 = kiln.compare lt %a, %a : bf16
}

// -----

kiln.kernel @k(%a: f32 scalar "a") {
  // expected-error @+1 {{must keep the width, but makes i64 of f32}}
  %0 = kiln.bitcast %a : f32 to i64
}

// -----

kiln.kernel @k(%a: f32 scalar "a") {
  // expected-error @+1 {{must keep the shape and layout}}
  %0 = kiln.cast %a : f32 to !kiln.tile<4xi64>
}

// -----

kiln.kernel @k() {
  // expected-error @+1 {{takes integers, but found 'f32'}}
  %0 = kiln.iota : !kiln.tile<4xf32>
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{takes a tile of one element}}
  %1 = kiln.to_scalar %0 : !kiln.tile<4x8xi64>
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{must keep the number of elements}}
  %1 = kiln.reshape %0 : !kiln.tile<4x8xi64> to !kiln.tile<16xi64>
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{must keep the rank and stretch only axes of size 1}}
  %1 = kiln.broadcast %0 : !kiln.tile<4x8xi64> to !kiln.tile<8x8xi64>
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{must keep the element type}}
  %1 = kiln.convert_layout %0 : !kiln.tile<4x8xi64> to !kiln.tile<4x8xi32>
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{needs each axis once in its order, but found [0, 0]}}
  %1 = kiln.transpose %0 [0, 0] : !kiln.tile<4x8xi64> to !kiln.tile<4x8xi64>
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{must give shape [8, 4] of 'i64'}}
  %1 = kiln.transpose %0 [1, 0] : !kiln.tile<4x8xi64> to !kiln.tile<4x8xi64>
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{must take a box inside the input, aligned to its size}}
  %1 = kiln.slice %0 [0, 2] : !kiln.tile<4x8xi64> to !kiln.tile<4x4xi64>
}

// -----

kiln.kernel @k() {
  // expected-error @+1 {{needs one constant for each element}}
  %0 = kiln.table [1.0 : f32, 2 : i32] : !kiln.tile<2xf32>
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{names axis 2}}
  %1 = kiln.take %0[%0] axis 2 : (!kiln.tile<4x8xi64>, !kiln.tile<4x8xi64>) -> !kiln.tile<4x8xi64>
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{must give shape [4, 1] of 'i64'}}
  %1 = kiln.reduce %0 axes [1] : (!kiln.tile<4x8xi64>) -> !kiln.tile<4xi64> {
  ^bb0(%a: i64, %b: i64):
    kiln.yield %a : i64
  }
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  // expected-error @+1 {{needs a combiner that takes two of ('i64') and yields one}}
  %1 = kiln.scan %0 axis 1 : (!kiln.tile<4x8xi64>) -> !kiln.tile<4x8xi64> {
  ^bb0(%a: i64):
    kiln.yield %a : i64
  }
}

// -----

kiln.kernel @k() {
  %0 = kiln.iota : !kiln.tile<4x8xi64>
  %1 = kiln.scan %0 axis 1 : (!kiln.tile<4x8xi64>) -> !kiln.tile<4x8xi64> {
  ^bb0(%a: i64, %b: i64):
    // expected-error @+1 {{cannot be in a combiner, which is pure scalar code}}
    kiln.barrier
    kiln.yield %a : i64
  }
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  // expected-error @+1 {{needs an extent and a stride for each of 2 axes}}
  %x = kiln.view in "x" %n shape[%n] strides[%n] : !kiln.tensor<f32, 2>
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  // expected-error @+1 {{a tensor cannot hold 'f4E2M1FN'}}
  %x = kiln.view in "x" %n shape[%n] strides[%n] : !kiln.tensor<f4E2M1FN, 1>
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  %x = kiln.view in "x" %n shape[%n] strides[%n] : !kiln.tensor<i64, 1>
  // expected-error @+1 {{needs one index for each of 1 axes, but has 2}}
  %0 = kiln.load %x[%n, %n] : !kiln.tensor<i64, 1>, i64
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  %x = kiln.view in "x" %n shape[%n] strides[%n] : !kiln.tensor<i64, 1>
  // expected-error @+1 {{moves 'f32', but the tensor holds 'i64'}}
  %0 = kiln.load %x[%n] : !kiln.tensor<i64, 1>, f32
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  %x = kiln.view out "x" %n shape[%n] strides[%n] : !kiln.tensor<i64, 1>
  // expected-error @+1 {{is not allowed on 'x', which is 'out'}}
  %0 = kiln.load %x[%n] : !kiln.tensor<i64, 1>, i64
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  %x = kiln.view in "x" %n shape[%n] strides[%n] : !kiln.tensor<i64, 1>
  // expected-error @+1 {{is not allowed on 'x', which is 'in'}}
  kiln.store %x[%n], %n : !kiln.tensor<i64, 1>, i64
}

// -----

kiln.kernel @k(%n: i64 extent "N", %a: bf16 scalar "a") {
  %x = kiln.view inout "x" %n shape[%n] strides[%n] : !kiln.tensor<bf16, 1>
  // expected-error @+1 {{takes elements of 32 or 64 bits, but found 'bf16'}}
  kiln.atomic add %x[%n], %a : !kiln.tensor<bf16, 1>, bf16
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  %x = kiln.view out "x" %n shape[%n] strides[%n] : !kiln.tensor<i64, 1>
  %0 = kiln.iota : !kiln.tile<2xi64>
  // expected-error @+1 {{must fill 3 elements, but has 2}}
  kiln.merged_store %x at %n steps[], %0 {length = 3, places = [array<i64: 0, 1>]}
      : !kiln.tensor<i64, 1>, !kiln.tile<2xi64>
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  // expected-error @+1 {{needs an i1 condition shaped like its value, but found 'i64'}}
  kiln.assert %n : i64, "no"
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  // expected-error @+1 {{takes up to 32 values and one more text, but found 1 and 1}}
  kiln.print ["n"], %n : i64
}

// -----

kiln.kernel @k(%a: f32 scalar "a") {
  %0 = kiln.coordinate thread
  // expected-error @+1 {{must give the types that it takes}}
  %1 = kiln.shuffle xor %0, %a : f32 -> i32
}

// -----

kiln.kernel @k(%a: bf16 scalar "a") {
  // expected-error @+1 {{needs whole bytes of one type that fill an unsigned word}}
  %0 = kiln.pack %a : bf16 to ui32
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  // expected-error @+1 {{moves 1, 2 or 4 values of one type in 1 to 16 bytes}}
  kiln.write "x" %n : i64, %n, %n, %n, %n : i64, i64, i64, i64
}

// -----

kiln.kernel @k(%n: i64 extent "N") {
  // expected-error @+1 {{takes an i64 address with a tensor and a ui32 offset without one}}
  %0 = kiln.read %n : i64 -> f32
}
