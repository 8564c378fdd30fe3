; RUN: kiln-translate %s --run hide-operands | FileCheck %s --implicit-check-not='kiln$hide'

declare float @"kiln$hide"(float)

; CHECK-LABEL: @product
; CHECK-NEXT: %[[SIZE:.*]] = call i32 asm "mov.u32 $0, %dynamic_smem_size;"
; CHECK-NEXT: %[[ZERO:.*]] = lshr i32 %[[SIZE]], 31
; CHECK-NEXT: %[[BITS:.*]] = add i32 %[[ZERO]], -2147483648
; CHECK-NEXT: %[[OPAQUE:.*]] = bitcast i32 %[[BITS]] to float
; CHECK-NEXT: %[[FUSED:.*]] = call float @llvm.fma.f32(float %a, float %b, float %[[OPAQUE]])
; CHECK-NEXT: ret float %[[FUSED]]
define float @product(float %a, float %b) {
  %t = fmul float %a, %b
  %hidden = call float @"kiln$hide"(float %t)
  ret float %hidden
}

; The step may lie further back, and serves every operand that it reaches.
; CHECK-LABEL: @difference
; CHECK:      %[[BITS:.*]] = add i32 %{{.*}}, 1065353216
; CHECK-NEXT: %[[ONE:.*]] = bitcast i32 %[[BITS]] to float
; CHECK-NEXT: %[[NEGATED:.*]] = fneg float %b
; CHECK-NEXT: %[[T:.*]] = call float @llvm.fma.f32(float %[[NEGATED]], float %[[ONE]], float %a)
; CHECK-NEXT: %bounded = call float @llvm.maximum.f32(float %[[T]], float -1.270000e+02)
; CHECK-NEXT: fdiv float %bounded, %[[T]]
define float @difference(float %a, float %b) {
  %t = fsub float %a, %b
  %bounded = call float @llvm.maximum.f32(float %t, float -127.0)
  %first = call float @"kiln$hide"(float %bounded)
  %second = call float @"kiln$hide"(float %t)
  %both = fdiv float %first, %second
  ret float %both
}

; CHECK-LABEL: @coefficient
; CHECK:      %[[BITS:.*]] = add i32 %{{.*}}, 1073741824
; CHECK-NEXT: %[[TWO:.*]] = bitcast i32 %[[BITS]] to float
; CHECK-NEXT: %t = call float @llvm.fma.f32(float %a, float %[[TWO]], float %b)
; CHECK-NEXT: ret float %t
define float @coefficient(float %a, float %b) {
  %t = call float @llvm.fma.f32(float %a, float 2.0, float %b)
  %hidden = call float @"kiln$hide"(float %t)
  ret float %hidden
}

; CHECK-LABEL: @constant
; CHECK:      %[[OPAQUE:.*]] = bitcast
; CHECK-NEXT: %[[SUM:.*]] = fadd float 1.500000e+00, %[[OPAQUE]]
; CHECK-NEXT: ret float %[[SUM]]
define float @constant() {
  %hidden = call float @"kiln$hide"(float 1.5)
  ret float %hidden
}

; Where the test holds, the product is 1.5 however it was made.
; CHECK-LABEL: @pinned
; CHECK:      %t = fmul float %a, %b
; CHECK:      %[[SUM:.*]] = fadd float %t,
; CHECK-NEXT: select i1 %test, float %[[SUM]]
define float @pinned(float %a, float %b) {
  %t = fmul float %a, %b
  %test = fcmp oeq float %t, 1.5
  %hidden = call float @"kiln$hide"(float %t)
  %result = select i1 %test, float %hidden, float 0.0
  ret float %result
}
