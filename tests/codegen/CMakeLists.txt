kiln_add_test(per_thread_test
  SOURCES LlvmTest.cpp PerThreadTest.cpp WorkerTest.cpp
  LINKS kiln_codegen kiln_cpu MLIRParser)
target_compile_options(per_thread_test PRIVATE -fno-exceptions)

kiln_add_test(numerics_test
  SOURCES
    ArithmeticTest.cpp CastTest.cpp CheckTest.cpp CpuDeviceTest.cpp DivisionTest.cpp FieldsTest.cpp
    SpecialFunctionsTest.cpp WorkaroundsTest.cpp
  LINKS kiln)
