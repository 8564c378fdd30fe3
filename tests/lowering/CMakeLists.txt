kiln_add_test(lowering_test
  SOURCES LayoutTest.cpp PassTableTest.cpp SharedLayoutTest.cpp
  LINKS kiln_lowering)
target_compile_options(lowering_test PRIVATE -fno-exceptions)
target_compile_definitions(lowering_test PRIVATE
  KILN_PASS_TESTS="${PROJECT_SOURCE_DIR}/tests/lit/lowering")
