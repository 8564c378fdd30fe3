// RUN: kiln-opt %s --allocate-shared | FileCheck %s
// RUN: kiln-opt %s --machine sm_86 --allocate-shared --verify-diagnostics

// A copy stands for any use.
!t = !kiln.tensor<ui8, 1>
!small = !kiln.shared<6xui8>
!medium = !kiln.shared<64xui8>
!huge = !kiln.shared<65536xui8>

// CHECK-LABEL: @liveness
kiln.kernel @liveness(%y: i64 address "y") attributes {warps = 1 : i32} {
  %view = kiln.view out "y" %y shape[%y] strides[%y] : !t
  // CHECK: shared_alloc at 0 :
  %first = kiln.shared_alloc : !small
  // Aligned for its widest access.
  // CHECK-NEXT: shared_alloc at 16 :
  %second = kiln.shared_alloc : !medium
  kiln.shared_copy %first to %view at %y steps[] : !small, !t
  // The first is dead, but has left too small a gap.
  // CHECK: shared_alloc at 80 :
  %third = kiln.shared_alloc : !medium
  // CHECK-NEXT: shared_alloc at 0 :
  %fourth = kiln.shared_alloc : !small
  kiln.shared_copy %second to %view at %y steps[] : !medium, !t
  kiln.shared_copy %third to %view at %y steps[] : !medium, !t
  // CHECK: shared_alloc at 0 :
  %fifth = kiln.shared_alloc : !medium
}

// The next iteration reads the outer buffer again. The two sides of a branch never meet.
// CHECK-LABEL: @regions
kiln.kernel @regions(%y: i64 address "y", %flag: i1 scalar "flag") attributes {warps = 1 : i32} {
  %view = kiln.view out "y" %y shape[%y] strides[%y] : !t
  // CHECK: shared_alloc at 0 :
  %outer = kiln.shared_alloc : !medium
  scf.for %i = %y to %y step %y : i64 {
    kiln.shared_copy %outer to %view at %y steps[] : !medium, !t
    // CHECK-COUNT-2: shared_alloc at 64 :
    scf.if %flag {
      %one = kiln.shared_alloc : !medium
      kiln.shared_copy %one to %view at %y steps[] : !medium, !t
    } else {
      %other = kiln.shared_alloc : !medium
      kiln.shared_copy %other to %view at %y steps[] : !medium, !t
    }
  }
  // CHECK: shared_alloc at 0 :
  %after = kiln.shared_alloc : !medium
}

// 128 KB fit sm_90's 227, and not sm_86's 99.
// CHECK-LABEL: @limit
// CHECK: shared_alloc at 65536 :
kiln.kernel @limit(%y: i64 address "y") attributes {warps = 1 : i32} {
  %view = kiln.view out "y" %y shape[%y] strides[%y] : !t
  %first = kiln.shared_alloc : !huge
  // expected-error @+1 {{needs 65536 bytes of shared memory after 65536 that are in use, which is 29696 more than sm_86 has}}
  %second = kiln.shared_alloc : !huge
  kiln.shared_copy %first to %view at %y steps[] : !huge, !t
}

// Each space counts from 0. A small `program` buffer is not reused in its own block.
// CHECK-LABEL: @spaces
// CHECK: kept_bytes = 16 : i32, program_bytes = 128 : i32
kiln.kernel @spaces(%y: i64 address "y") attributes {warps = 1 : i32} {
  // CHECK: shared_alloc program at 0 :
  %first = kiln.shared_alloc program : !medium
  // CHECK: shared_alloc program at 64 :
  %second = kiln.shared_alloc program : !medium
  // CHECK: shared_alloc kept at 0 :
  %kept = kiln.shared_alloc kept : !small
  // CHECK: shared_alloc at 0 :
  %own = kiln.shared_alloc : !medium
}
