// RUN: kiln-opt %s --schedule pack=4 --pack-programs | FileCheck %s
// RUN: kiln-opt %s --schedule pack=1 --pack-programs | FileCheck %s --check-prefix=ALONE

// ALONE-NOT: pack =

!i = !kiln.tile<8xi64>
!t = !kiln.tensor<i64, 2>

// The first row is the same for all, so it is loaded once and needs no mask.
// CHECK-LABEL: @rows
// CHECK:      pack = 4
// CHECK:      %[[BLOCKS:.+]] = kiln.binary floor_div
// CHECK:      kiln.grid %[[BLOCKS]],
// CHECK:      kiln.compare lt {{.+}} : !kiln.tile<4xi64>
// CHECK:      kiln.load {{.+}} mask {{.+}} !kiln.tile<4x8xi64>
// CHECK:      kiln.load {{[^m]+}} : {{.+}} !kiln.tile<8xi64>
// CHECK:      kiln.reduce {{.+}} axes [1] : (!kiln.tile<4x8xi64>) -> !kiln.tile<4x1xi64>
// CHECK:      kiln.store {{.+}} mask {{.+}} !kiln.tile<4xi64>
kiln.kernel @rows(%x: i64 address "x", %y: i64 address "y", %n: i64 extent "N") {
  %zero = kiln.constant 0 : i64
  %one = kiln.constant 1 : i64
  %in = kiln.view in "x" %x shape[%n, %n] strides[%n, %one] : !t
  %out = kiln.view out "y" %y shape[%n, %n] strides[%n, %one] : !t
  %row, %unused:2 = kiln.grid %n, %one, %one
  %cols = kiln.iota : !i
  %rows = kiln.splat %row : !i
  %zeros = kiln.splat %zero : !i
  %own = kiln.load %in[%rows, %cols] : !t, !i
  %first = kiln.load %in[%zeros, %cols] : !t, !i
  %product = kiln.binary mul %own, %first : !i
  %sum = kiln.reduce %product axes [0] : (!i) -> !kiln.tile<1xi64> {
  ^bb0(%a: i64, %b: i64):
    %both = kiln.binary add %a, %b : i64
    kiln.yield %both : i64
  }
  %total = kiln.to_scalar %sum : !kiln.tile<1xi64>
  kiln.store %out[%row, %zero], %total : !t, i64
}

// The grid's second axis is the tensor's last, so it runs fastest: the divisor is its size.
// CHECK-LABEL: @neighbours
// CHECK:      %[[SIZE:.+]] = kiln.cast %H : i64 to ui32
// CHECK:      %[[SIZES:.+]] = kiln.splat %[[SIZE]]
// CHECK:      kiln.binary floor_div %{{.+}}, %[[SIZES]]
kiln.kernel @neighbours(%y: i64 address "y", %m: i64 extent "M", %h: i64 extent "H") {
  %one = kiln.constant 1 : i64
  %out = kiln.view out "y" %y shape[%m, %h] strides[%h, %one] : !t
  %token, %head, %unused = kiln.grid %m, %h, %one
  kiln.store %out[%token, %head], %one : !t, i64
}

// CHECK-LABEL: @branch
// CHECK-NOT:  scf.if
// CHECK:      kiln.load {{.+}} mask {{.+}} !kiln.tile<4xi64>
// CHECK:      kiln.select
kiln.kernel @branch(%y: i64 address "y", %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %view = kiln.view inout "y" %y shape[%n, %n] strides[%n, %one] : !t
  %row, %unused:2 = kiln.grid %n, %one, %one
  %isLate = kiln.compare gt %row, %one : i64
  %value = scf.if %isLate -> i64 {
    %loaded = kiln.load %view[%one, %one] : !t, i64
    scf.yield %loaded : i64
  } else {
    scf.yield %one : i64
  }
  kiln.store %view[%row, %n], %value : !t, i64
}

// A pack is no larger than the grid needs.
// CHECK-LABEL: @two_programs
// CHECK-NEXT: pack = 2
kiln.kernel @two_programs(%y: i64 address "y") {
  %one = kiln.constant 1 : i64
  %two = kiln.constant 2 : i64
  %out = kiln.view out "y" %y shape[%two, %two] strides[%two, %one] : !t
  %row, %unused:2 = kiln.grid %two, %one, %one
  kiln.store %out[%row, %one], %one : !t, i64
}

// CHECK-LABEL: @own_trip_count
// CHECK-NOT:  pack =
kiln.kernel @own_trip_count(%y: i64 address "y", %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %out = kiln.view out "y" %y shape[%n, %n] strides[%n, %one] : !t
  %row, %unused:2 = kiln.grid %n, %one, %one
  scf.for %col = %one to %row step %one : i64 {
    kiln.store %out[%row, %col], %one : !t, i64
  }
}

// CHECK-LABEL: @prints
// CHECK-NOT:  pack =
kiln.kernel @prints(%n: i64 extent "N") {
  %row, %unused:2 = kiln.grid %n, %n, %n
  kiln.print ["", ""], %row : i64
}
