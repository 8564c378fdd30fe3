; RUN: kiln-translate %s --run inline-branching \
; RUN:   | FileCheck %s --implicit-check-not=@branches

define internal float @branches(i1 %c, float %x) alwaysinline {
  br i1 %c, label %slow, label %end
slow:
  %y = fdiv float 1.0, %x
  br label %end
end:
  %z = phi float [%x, %0], [%y, %slow]
  ret float %z
}

declare float @routine(float)

; CHECK-LABEL: @caller
; CHECK: br i1 %c
; CHECK: fdiv float 1.0{{.*}}, %x
; CHECK: %[[FIRST:.*]] = phi
; CHECK: br i1 %c
; CHECK: fdiv float 1.0{{.*}}, %[[FIRST]]
; CHECK: call float @routine
define float @caller(i1 %c, float %x) {
  %first = call float @branches(i1 %c, float %x)
  %second = call float @branches(i1 %c, float %first)
  %third = call float @routine(float %second)
  ret float %third
}
