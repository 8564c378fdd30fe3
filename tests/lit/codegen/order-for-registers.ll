; RUN: kiln-translate %s --run order-for-registers | FileCheck %s

; The loads go out together. Then each element is finished and stored before the next is begun.
; CHECK:      %a = load
; CHECK-NEXT: %b = load
; CHECK-NEXT: %a1 = fmul
; CHECK-NEXT: %a2 = fadd
; CHECK-NEXT: store float %a2
; CHECK-NEXT: %b1 = fmul
; CHECK-NEXT: %b2 = fadd
; CHECK-NEXT: store float %b2
define void @elements(ptr %p, ptr %q) {
  %a = load float, ptr %p
  %b = load float, ptr %q
  %a1 = fmul float %a, %a
  %b1 = fmul float %b, %b
  %a2 = fadd float %a1, %a
  %b2 = fadd float %b1, %b
  store float %a2, ptr %p
  store float %b2, ptr %q
  ret void
}

; A load does not sink to its use, past a store that may change what it reads.
; CHECK-LABEL: @accesses
; CHECK-NEXT: %old = load
; CHECK-NEXT: store float 1.0
; CHECK-NEXT: %twice = fadd
define float @accesses(ptr %p) {
  %old = load float, ptr %p
  %twice = fadd float %old, %old
  store float 1.0, ptr %p
  ret float %twice
}
