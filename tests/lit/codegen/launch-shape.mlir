// PTX may declare up to 48 KB of shared memory. Any more is the launch's to ask for.

// RUN: sed s/BYTES/49152/ %s | kiln-translate > %t.static.ptx
// RUN: FileCheck %s --check-prefixes=CHECK,STATIC --implicit-check-not=.extern < %t.static.ptx
// RUN: sed s/BYTES/49168/ %s | kiln-translate --machine sm_90a > %t.dynamic.ptx
// RUN: FileCheck %s --check-prefixes=CHECK,DYNAMIC < %t.dynamic.ptx

// ptxas takes both, and counts only the first as the kernel's own.
// RUN: %if ptxas %{ ptxas -v -arch sm_90 %t.static.ptx -o %t.cubin 2>&1 | grep '49152 bytes smem' %}
// RUN: %if ptxas %{ ptxas -v -arch sm_90a %t.dynamic.ptx -o %t.cubin 2> %t.log %}
// RUN: %if ptxas %{ grep Used %t.log | not grep smem %}

// STATIC:  .target sm_90{{$}}
// STATIC:  .shared .align 16 .b8 [[SHARED:.*]][49152];
// DYNAMIC: .version 8.0
// DYNAMIC: .target sm_90a
// DYNAMIC: .extern .shared .align 16 .b8 [[SHARED:.*]][];
// CHECK:   [[SHARED]];
// CHECK:   st.shared.b32 [%r{{[0-9]+}}+48896]
kiln.kernel @swap(%y: i64 address "y") attributes {warps = 2 : i32, shared_bytes = BYTES : i32} {
  %thread = kiln.coordinate thread
  %four = kiln.constant 4 : ui32
  %last = kiln.constant 48896 : ui32
  %column = kiln.binary mul %thread, %four : ui32
  %slot = kiln.binary add %column, %last : ui32
  kiln.write %slot : ui32, %thread : ui32
  kiln.barrier
  %first = kiln.read %last : ui32 -> ui32
  kiln.write "y" %y : i64, %first : ui32
}
