// RUN: kiln-opt %s --print-index-facts --verify-diagnostics

!wide = !kiln.tile<16xi64>
!narrow = !kiln.tile<16xi32>

kiln.kernel @arithmetic(%n: i64 extent "N" multiple_of 4, %any: i64 scalar "any") {
  %c1 = kiln.constant 1 : i64
  %c4 = kiln.constant 4 : i64
  %c16 = kiln.constant 16 : i64
  %id:3 = kiln.grid %c4, %c1, %c1
  %start = kiln.binary mul %id#0, %c16 : i64
  %starts = kiln.splat %start : !wide
  %fours = kiln.splat %c4 : !wide
  %iota = kiln.iota : !wide
  // expected-remark @+1 {{steps [1, 2, 4, 8], base a multiple of 16, range [0, 63]}}
  %i = kiln.binary add %starts, %iota {show} : !wide
  // expected-remark @+1 {{steps [0, 0, 1, 2], base a multiple of 4, range [0, 15]}}
  %quarter = kiln.binary floor_div %i, %fours {show} : !wide
  // expected-remark @+1 {{steps [1, 2, 0, 0], base 0, range [0, 3]}}
  %rest = kiln.binary mod %i, %fours {show} : !wide
  // expected-remark @+1 {{steps [-1, -2, -4, -8], base a multiple of 16, range [-63, 0]}}
  %reversed = kiln.unary neg %i {show} : !wide

  // The mask cannot change within four elements, since the extent is a multiple of 4.
  %extents = kiln.splat %n : !wide
  // expected-remark @+1 {{steps [0, 0, ?, ?]}}
  %inside = kiln.compare lt %i, %extents {show} : !wide
  // expected-remark @+1 {{steps [?, ?, ?, ?]}}
  %up_to = kiln.compare le %i, %extents {show} : !wide

  // From a start that is not aligned, a quotient may change anywhere.
  %anys = kiln.splat %any : !wide
  %j = kiln.binary add %anys, %iota : !wide
  // expected-remark @+1 {{steps [?, ?, ?, ?]}}
  %ragged = kiln.binary floor_div %j, %fours {show} : !wide

  %square = kiln.reshape %i : !wide to !kiln.tile<4x4xi64>
  // expected-remark @+1 {{steps [4, 8, 1, 2]}}
  %turned = kiln.transpose %square [1, 0] {show} : !kiln.tile<4x4xi64> to !kiln.tile<4x4xi64>
  // expected-remark @+1 {{steps [4, 8], base a multiple of 2,}}
  %column = kiln.slice %square [0, 2] {show} : !kiln.tile<4x4xi64> to !kiln.tile<4x1xi64>
}

// An i32 index keeps its steps, when widened, only where it cannot wrap.
kiln.kernel @wrapping(%any: i32 scalar "any", %aligned: i32 scalar "aligned" multiple_of 16) {
  %iota = kiln.iota : !narrow
  %anys = kiln.splat %any : !narrow
  %i = kiln.binary add %anys, %iota : !narrow
  // expected-remark @+1 {{steps [?, ?, ?, ?]}}
  %may_wrap = kiln.cast %i {show} : !narrow to !wide
  %starts = kiln.splat %aligned : !narrow
  %j = kiln.binary add %starts, %iota : !narrow
  // expected-remark @+1 {{steps [1, 2, 4, 8], base a multiple of 16}}
  %cannot = kiln.cast %j {show} : !narrow to !wide
}

// A carried index keeps the facts that hold in every iteration.
kiln.kernel @loops(%n: i64 extent "N") {
  %c0 = kiln.constant 0 : i64
  %c8 = kiln.constant 8 : i64
  %iota = kiln.iota : !wide
  %eights = kiln.splat %c8 : !wide
  %last:2 = scf.for %k = %c0 to %n step %c8 iter_args(%i = %iota, %j = %iota)
      -> (!wide, !wide) : i64 {
    // expected-remark @+1 {{steps [1, 2, 4, 8], base a multiple of 8}}
    %moved = kiln.binary add %i, %eights {show} : !wide
    // expected-remark @+1 {{steps [?, ?, ?, ?]}}
    %doubled = kiln.binary add %j, %j {show} : !wide
    scf.yield %moved, %doubled : !wide, !wide
  }
}
