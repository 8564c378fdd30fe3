kiln_add_test(language_test
  SOURCES ArithmeticTest.cpp CasesTest.cpp ExamplesTest.cpp FlatIndexTest.cpp IndicesTest.cpp
          MemoryTest.cpp RecordsTest.cpp SchedulesTest.cpp Snippet.cpp SortingTest.cpp
          SpreadTest.cpp StatementsTest.cpp TilesTest.cpp WideAccessTest.cpp
  LINKS kiln_test_harness)

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/kernels/*.kiln)
foreach(example IN LISTS examples)
  cmake_path(GET example FILENAME name)
  configure_file(${example} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/example_kernels/${name} COPYONLY)
endforeach()
