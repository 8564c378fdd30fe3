; RUN: kiln-translate %s --run convert-fields | FileCheck %s

; Bit 4 is worth 1 under the exponent of 2^19, which is 0x49000000.
; CHECK-LABEL: @nibble
; CHECK:      %[[RAISED:[0-9]+]] = call i32 asm "lop3.b32 $0, $1, 240, 1224736768, 0x6A;", "=r,r"(i32 %w)
; CHECK-NEXT: %[[SINGLE:[0-9]+]] = bitcast i32 %[[RAISED]] to float
; CHECK-NEXT: %[[VALUE:[0-9]+]] = fsub float %[[SINGLE]], 5.242960e+05
; CHECK-NEXT: ret float %[[VALUE]]
define float @nibble(i32 %w) {
  %shifted = lshr i32 %w, 4
  %code = and i32 %shifted, 15
  %centred = sub i32 %code, 8
  %value = sitofp i32 %centred to float
  ret float %value
}

; CHECK-LABEL: @above_the_fraction
; CHECK:      %[[UPPER:[0-9]+]] = lshr i32 %w, 16
; CHECK-NEXT: "lop3.b32 $0, $1, 61440, {{.*}}(i32 %[[UPPER]])
define float @above_the_fraction(i32 %w) {
  %code = lshr i32 %w, 28
  %value = uitofp i32 %code to float
  ret float %value
}

; A whole byte takes one instruction as it is, and a sum that may wrap is no field.
; CHECK-LABEL: @left_alone
; CHECK-NOT: lop3
define float @left_alone(i32 %w) {
  %shifted = lshr i32 %w, 8
  %byte = trunc i32 %shifted to i8
  %whole = sitofp i8 %byte to float
  %raised = add i8 %byte, 100
  %wrapped = uitofp i8 %raised to float
  %sum = fadd float %whole, %wrapped
  ret float %sum
}
