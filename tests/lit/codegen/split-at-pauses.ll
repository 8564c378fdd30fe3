; RUN: kiln-translate %s --host --run split-at-pauses | FileCheck %s --implicit-check-not='kiln$pause'

declare void @kiln$pause()
declare void @use(i32)

; The frame holds the place, the two arguments and `%outer`, `%count` and `%next`.
; CHECK-LABEL: define ptr @start
; CHECK:       %[[FRAME:.*]] = call ptr @"kiln$allocate"(ptr %block, i32 %thread, i64 32)
; CHECK:       store i32 0, ptr %[[FRAME]]
; CHECK:       ret ptr %[[FRAME]]

; CHECK-LABEL: define internal void @"kiln$resume"
; CHECK:       switch i32 %{{.*}}, label %entry

; A value that no pause outlives stays out of the frame.
; CHECK:       %local = add
; CHECK-NEXT:  %outer = mul i32 %local, 3
; CHECK-NEXT:  getelementptr i8, ptr %0, i64 20
; CHECK-NEXT:  store i32 %outer

; Its use comes before the loop's pause, but after that of the last iteration.
; CHECK:       loop:
; CHECK:       getelementptr i8, ptr %0, i64 20
; CHECK-NEXT:  %[[OUTER:.*]] = load i32
; CHECK-NEXT:  call void @use(i32 %[[OUTER]])
; CHECK:       store i32 1, ptr %0
; CHECK-NEXT:  ret void
define ptr @start(ptr %block, i32 %thread) {
entry:
  %local = add i32 %thread, 1
  %outer = mul i32 %local, 3
  br label %loop
loop:
  %count = phi i32 [0, %entry], [%next, %loop]
  call void @use(i32 %outer)
  %next = add i32 %count, 1
  call void @kiln$pause()
  call void @use(i32 %count)
  br label %loop
}
