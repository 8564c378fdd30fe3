kiln_add_test(lowering_test
  SOURCES ExchangeTest.cpp LayoutTest.cpp PassTableTest.cpp RunLaidOut.cpp SharedLayoutTest.cpp
  LINKS kiln_lowering kiln_codegen kiln_device kiln_cpu MLIRParser)
target_compile_options(lowering_test PRIVATE -fno-exceptions)
target_compile_definitions(lowering_test PRIVATE
  KILN_PASS_TESTS="${PROJECT_SOURCE_DIR}/tests/lit/lowering")

kiln_add_test(index_test
  SOURCES BruteForce.cpp IndexAnalysisTest.cpp IndexFactsTest.cpp Interpreter.cpp RandomKernel.cpp
  LINKS kiln_lowering kiln_reference)
target_compile_options(index_test PRIVATE -fno-exceptions)
