add_library(kiln_test_harness STATIC Array.cpp Run.cpp)
target_include_directories(kiln_test_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_test_harness PUBLIC kiln kiln_options GTest::gtest)

kiln_add_test(library_test
  SOURCES DivergenceTest.cpp HeadTest.cpp LogprobTest.cpp Mxfp4Test.cpp Nvfp4StackedTest.cpp
          Nvfp4SweepTest.cpp Nvfp4Test.cpp Q8Test.cpp
          QuantizeTest.cpp SamplingTest.cpp SchedulesTest.cpp SoftmaxTest.cpp
  LINKS kiln_test_harness kiln_tensorfile)
add_dependencies(library_test kiln_quantize)
