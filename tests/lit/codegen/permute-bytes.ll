; RUN: kiln-translate %s --run permute-bytes | FileCheck %s --check-prefixes=CHECK,PTX
; RUN: kiln-translate %s --run permute-bytes --host | FileCheck %s --check-prefixes=CHECK,HOST

; CHECK-NOT: kiln$join
declare i32 @"kiln$join_bytes"(i8, i8)
declare i32 @"kiln$join_halves"(i16, i16)

; Byte 3 of the first word, and byte 0 of the second, which is number 4: 0x43.
; CHECK-LABEL: @bytes
; PTX:  @llvm.nvvm.prmt(i32 %v, i32 %w, i32 67)
; HOST: lshr i32 %v, 24
; HOST: shl i32 %w, 8
define i32 @bytes(i32 %v, i32 %w) {
  %shifted = lshr i32 %v, 24
  %low = trunc i32 %shifted to i8
  %high = trunc i32 %w to i8
  %both = call i32 @"kiln$join_bytes"(i8 %low, i8 %high)
  ret i32 %both
}

; A shift of half a byte is kept. An `xor` is redone in the words, and a division cannot be.
; CHECK-LABEL: @computed
; PTX: %[[XOR:[0-9]+]] = xor i32 %v, %w
; PTX: @llvm.nvvm.prmt(i32 %shifted, i32 %[[XOR]], i32 64)
; PTX: %[[WIDE:[0-9]+]] = zext i8 %quotient to i32
; PTX: @llvm.nvvm.prmt(i32 %[[WIDE]], i32 %v, i32 64)
define i32 @computed(i32 %v, i32 %w) {
  %shifted = lshr i32 %v, 4
  %low = trunc i32 %shifted to i8
  %a = trunc i32 %v to i8
  %b = trunc i32 %w to i8
  %high = xor i8 %a, %b
  %first = call i32 @"kiln$join_bytes"(i8 %low, i8 %high)
  %quotient = udiv i8 %a, %b
  %second = call i32 @"kiln$join_bytes"(i8 %quotient, i8 %a)
  %sum = add i32 %first, %second
  ret i32 %sum
}

; Bytes 2 and 3, then 4 and 5: 0x5432. Halves that lie in no word need no permutation.
; CHECK-LABEL: @halves
; PTX: @llvm.nvvm.prmt(i32 %v, i32 %{{.*}}, i32 21554)
; PTX: insertelement <2 x i16> poison, i16 %h, i64 0
; HOST-NOT: {{nvvm|insertelement}}
define i32 @halves(i32 %v, i16 %h) {
  %shifted = lshr i32 %v, 16
  %low = trunc i32 %shifted to i16
  %first = call i32 @"kiln$join_halves"(i16 %low, i16 %h)
  %second = call i32 @"kiln$join_halves"(i16 %h, i16 %h)
  %sum = add i32 %first, %second
  ret i32 %sum
}
