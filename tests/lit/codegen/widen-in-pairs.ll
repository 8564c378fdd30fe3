; RUN: kiln-translate %s --run widen-in-pairs | FileCheck %s --check-prefix=PTX
; RUN: kiln-translate %s --run widen-in-pairs --host | FileCheck %s --check-prefix=HOST

declare float @"kiln$widen_e4m3"(i8)

; Byte 3 is the second of the upper half.
; PTX:      %[[UPPER:[0-9]+]] = lshr i32 %w, 16
; PTX-NEXT: %[[PAIR:[0-9]+]] = call i16 asm "cvt.u16.u32 $0, $1;", "=h,r"(i32 %[[UPPER]])
; PTX-NEXT: %[[HALVES:[0-9]+]] = call <2 x half> @llvm.nvvm.e4m3x2.to.f16x2.rn(i16 %[[PAIR]])
; PTX-NEXT: extractelement <2 x half> %[[HALVES]], i64 1
; HOST:      %[[UPPER:[0-9]+]] = lshr i32 %w, 16
; HOST-NEXT: %[[SECOND:[0-9]+]] = lshr i32 %[[UPPER]], 8
; HOST-NEXT: %[[CODE:[0-9]+]] = trunc i32 %[[SECOND]] to i8
; HOST-NEXT: call float @"kiln$from_f8e4m3"(i8 %[[CODE]])
define float @last(i32 %w) {
  %shifted = lshr i32 %w, 24
  %code = trunc i32 %shifted to i8
  %value = call float @"kiln$widen_e4m3"(i8 %code)
  ret float %value
}
