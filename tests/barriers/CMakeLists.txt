kiln_add_test(barrier_test
  SOURCES MutationTest.cpp RingMutationTest.cpp SharedHazards.cpp Subject.cpp TensorHazards.cpp
  LINKS kiln_kernels_dsl kiln_lowering kiln_codegen kiln_cpu)
target_compile_options(barrier_test PRIVATE -fno-exceptions)
