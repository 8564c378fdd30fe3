# The reference, the generator and the evaluator see none of the compiler. The runner sees its
# public API alone.
add_library(kiln_reference STATIC Numbers.cpp Products.cpp Program.cpp Tiles.cpp)
target_include_directories(kiln_reference PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_reference PUBLIC kiln_options)

add_library(kiln_random STATIC
  Evaluator.cpp Generate.cpp GenerateAccesses.cpp GenerateArithmetic.cpp GenerateChains.cpp
  GenerateExpressions.cpp GenerateIndices.cpp GenerateLookUps.cpp GenerateMatmuls.cpp
  GenerateMatrices.cpp GenerateProducts.cpp GenerateRanges.cpp GenerateSpreads.cpp
  GenerateStatements.cpp GenerateTypes.cpp Memory.cpp Printer.cpp Reducer.cpp Runner.cpp Work.cpp)
target_link_libraries(kiln_random PUBLIC kiln_reference kiln)

add_executable(kiln-random Main.cpp)
target_link_libraries(kiln-random PRIVATE kiln_random)

kiln_add_test(random-tester-tests SOURCES EvaluatorTest.cpp TesterTest.cpp LINKS kiln_random)

set(quick ${CMAKE_CURRENT_SOURCE_DIR}/quick.sh $<TARGET_FILE:kiln-random>)
add_test(NAME random-programs-cpu COMMAND ${quick} 120)
add_test(NAME random-products-sm_80 COMMAND ${quick} 30 --dot)
set_tests_properties(random-products-sm_80 PROPERTIES ENVIRONMENT KILN_MACHINE=sm_80)
add_test(NAME random-programs-cuda COMMAND ${quick} 60 --cuda)
set_tests_properties(random-programs-cuda PROPERTIES SKIP_RETURN_CODE 77)
