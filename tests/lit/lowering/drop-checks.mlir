// RUN: kiln-opt %s --drop-checks | FileCheck %s --implicit-check-not=kiln.require

// Of a divisor of 48, the power of two is what lowering can use.
// CHECK-LABEL: @unchecked
// CHECK-NEXT: extent "N" multiple_of 16,
// CHECK-NEXT: extent "M")
// CHECK-NOT: kiln.assert
kiln.kernel @unchecked(%n: i64 extent "N", %m: i64 extent "M") {
  %zero = kiln.constant 0 : i64
  %divisor = kiln.constant 48 : i64
  %rest = kiln.binary mod %n, %divisor : i64
  %divides = kiln.compare eq %rest, %zero : i64
  kiln.require %divides, "N % 48 == 0"
  %other_rest = kiln.binary mod %m, %divisor : i64
  %does_not = kiln.compare ne %other_rest, %zero : i64
  kiln.require %does_not, "M % 48 != 0"
  kiln.assert %divides : i1, "unchecked"
}

// CHECK-LABEL: @checked
// CHECK: kiln.assert
kiln.kernel @checked(%flag: i1 scalar "flag") attributes {checked} {
  kiln.assert %flag : i1, "checked"
}
