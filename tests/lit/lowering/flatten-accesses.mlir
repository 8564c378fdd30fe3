// RUN: kiln-opt %s --flatten-accesses | FileCheck %s

!i = !kiln.tile<64xi64>
!large = !kiln.tile<1024xi64>
!t = !kiln.tensor<i64, 2>

// The loads share a branch, and what uses the first waits for it. The address of `x` is not known
// to be aligned, so that is tested too.
// CHECK-LABEL: @loads
// CHECK:      %[[ALIGNED:.*]] = kiln.binary and %x,
// CHECK-NEXT: %[[ALL:.*]] = kiln.binary mul %M, %N
// CHECK-NEXT: %[[FLAT:.*]] = kiln.view in "x" %[[ALIGNED]] shape[%[[ALL]]] {{.*}} !kiln.tensor<i64, 1>
// CHECK:      kiln.view in "w" %w shape
// CHECK:      %[[I:.*]] = kiln.iota
// CHECK:      kiln.compare eq %stride, %N
// CHECK:      kiln.binary and %x,
// CHECK-NOT:  kiln.binary and %w,
// CHECK:      %[[BOTH:.*]]:2 = scf.if
// CHECK-NEXT:   kiln.load %[[FLAT]][%[[I]]]
// CHECK-NEXT:   kiln.load %{{.*}}[%[[I]]]
// CHECK:      } else {
// CHECK-NEXT:   kiln.load {{.*}} !kiln.tensor<i64, 2>
// CHECK-NEXT:   kiln.load {{.*}} !kiln.tensor<i64, 2>
// CHECK:      } {kiln.tail = "rare"}
// CHECK-NEXT: kiln.unary neg %[[BOTH]]#0
kiln.kernel @loads(%x: i64 address "x", %w: i64 address "w" multiple_of 16, %stride: i64 scalar "stride",
                   %m: i64 extent "M", %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %xs = kiln.view in "x" %x shape[%m, %n] strides[%stride, %one] : !t
  %ws = kiln.view in "w" %w shape[%m, %n] strides[%n, %one] : !t
  %i = kiln.iota : !i
  %width = kiln.splat %n : !i
  %row = kiln.binary floor_div %i, %width : !i
  %column = kiln.binary mod %i, %width : !i
  %a = kiln.load %xs[%row, %column] : !t, !i
  %negated = kiln.unary neg %a : !i
  %b = kiln.load %ws[%row, %column] : !t, !i
  %sum = kiln.binary add %negated, %b : !i
}

// The first twin knows that each matrix of the stack starts aligned. The second serves the others.
// CHECK-LABEL: @stack
// CHECK:      %[[EVEN:.*]] = kiln.binary and %apart,
// CHECK:      %[[ALIGNED:.*]] = kiln.view in "x" {{.*}} strides[%[[EVEN]],
// CHECK:      %[[LOOSE:.*]] = kiln.view in "x" {{.*}} strides[%apart, {{.*}} !kiln.tensor<i64, 2>
// CHECK:      scf.if
// CHECK-NEXT:   kiln.load %[[ALIGNED]]
// CHECK:      } else {
// CHECK:        scf.if
// CHECK-NEXT:     kiln.load %[[LOOSE]]
// CHECK:        } else {
// CHECK-NEXT:     kiln.load {{.*}} !kiln.tensor<i64, 3>
kiln.kernel @stack(%x: i64 address "x", %apart: i64 scalar "apart", %m: i64 extent "M", %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %xs = kiln.view in "x" %x shape[%m, %m, %n] strides[%apart, %n, %one] : !kiln.tensor<i64, 3>
  %i = kiln.iota : !i
  %matrix = kiln.splat %one : !i
  %width = kiln.splat %n : !i
  %row = kiln.binary floor_div %i, %width : !i
  %column = kiln.binary mod %i, %width : !i
  %v = kiln.load %xs[%matrix, %row, %column] : !kiln.tensor<i64, 3>, !i
}

// A large load that is not dense may still keep to one row, which its first number names.
// CHECK-LABEL: @one_row
// CHECK:      } else {
// CHECK:        kiln.compare gt
// CHECK:        scf.if
// CHECK:          kiln.binary sub {{.*}} !kiln.tile<1024xi64>
// CHECK:          kiln.load %{{.*}} !kiln.tensor<i64, 2>
// CHECK:        } else {
// CHECK-NEXT:     kiln.load
kiln.kernel @one_row(%x: i64 address "x" multiple_of 16, %stride: i64 scalar "stride",
                     %m: i64 extent "M", %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %xs = kiln.view in "x" %x shape[%m, %n] strides[%stride, %one] : !t
  %i = kiln.iota : !large
  %width = kiln.splat %n : !large
  %row = kiln.binary floor_div %i, %width : !large
  %column = kiln.binary mod %i, %width : !large
  %v = kiln.load %xs[%row, %column] : !t, !large
}

// An offset that can pass the end of a row, another numerator, and the axes the wrong way round.
// CHECK-LABEL: @not_one_number
// CHECK-NOT: scf.if
kiln.kernel @not_one_number(%y: i64 address "y", %m: i64 extent "M", %n: i64 extent "N") {
  %one = kiln.constant 1 : i64
  %ys = kiln.view out "y" %y shape[%m, %n] strides[%n, %one] : !t
  %i = kiln.iota : !i
  %ones = kiln.splat %one : !i
  %width = kiln.splat %n : !i
  %row = kiln.binary floor_div %i, %width : !i
  %column = kiln.binary mod %i, %width : !i
  %past = kiln.binary add %column, %ones : !i
  kiln.store %ys[%row, %past], %i : !t, !i
  %j = kiln.binary add %i, %ones : !i
  %other = kiln.binary mod %j, %width : !i
  kiln.store %ys[%row, %other], %i : !t, !i
  kiln.store %ys[%column, %row], %i : !t, !i
}
