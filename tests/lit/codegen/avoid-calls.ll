; RUN: kiln-translate %s --run avoid-calls | FileCheck %s --implicit-check-not="fdiv float"

; The third division needs the first one's result, and so cannot join it.
; CHECK-LABEL: @quotients
; CHECK: @"kiln$divide_each_2"(float %a, float %b, float %b, float %c)
; CHECK: @"kiln$divide_each_1"
define float @quotients(float %a, float %b, float %c) {
  %first = fdiv float %a, %b
  %second = fdiv float %b, %c
  %third = fdiv float %first, %second
  ret float %third
}

; CHECK-LABEL: @roots
; CHECK:     @"kiln$roots_2"(float %a, float %b)
; CHECK-NOT: call
; CHECK:     ret
define float @roots(float %a, float %b) {
  %first = call float @llvm.sqrt.f32(float %a)
  %second = call float @llvm.sqrt.f32(float %b)
  %sum = fadd float %first, %second
  ret float %sum
}

; A remainder takes its quotient's work, and a constant divisor is left to the back end.
; CHECK-LABEL: @integers
; CHECK:     @"kiln$divide_long"(i64 %n, i64 %d)
; CHECK-NOT: {{call|urem}}
; CHECK:     udiv i64 %sum, 7
define i64 @integers(i64 %n, i64 %d) {
  %quotient = udiv i64 %n, %d
  %rest = urem i64 %n, %d
  %sum = add i64 %quotient, %rest
  %result = udiv i64 %sum, 7
  ret i64 %result
}
