kiln_add_test(frontend_test
  SOURCES BodyRefusals.cpp Compiled.cpp DiagnosticsTest.cpp HeaderTest.cpp RecordRefusals.cpp
          SourceTest.cpp SyntaxRefusals.cpp
  LINKS kiln_kernels_dsl)
target_compile_options(frontend_test PRIVATE -fno-exceptions)
