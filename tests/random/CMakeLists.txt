# The generator and the evaluator see none of the compiler; the runner sees its public API alone.
add_library(kiln_random STATIC
  Evaluator.cpp Generate.cpp GenerateAccesses.cpp GenerateArithmetic.cpp GenerateExpressions.cpp
  GenerateIndices.cpp GenerateStatements.cpp GenerateTypes.cpp Memory.cpp Numbers.cpp Printer.cpp
  Program.cpp Reducer.cpp Runner.cpp Tiles.cpp)
target_include_directories(kiln_random PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kiln_random PUBLIC kiln_options kiln)

add_executable(kiln-random Main.cpp)
target_link_libraries(kiln-random PRIVATE kiln_random)

kiln_add_test(random-tester-tests SOURCES EvaluatorTest.cpp TesterTest.cpp LINKS kiln_random)

add_test(NAME random-programs-cpu COMMAND kiln-random --seeds 1..120)
set_tests_properties(random-programs-cpu PROPERTIES ENVIRONMENT KILN_PASSES=verify)
add_test(NAME random-programs-cuda COMMAND kiln-random --seeds 1..60 --cuda)
set_tests_properties(random-programs-cuda PROPERTIES SKIP_RETURN_CODE 77)
