kiln_add_test(products_test
  SOURCES ArithmeticTest.cpp LaunchTest.cpp Matrix.cpp PathsTest.cpp
  LINKS kiln_random)

# Again by `mma.sync`, with Hopper's sums and with Ampere's.
foreach(machine sm_90 sm_80)
  add_test(NAME products_test_${machine} COMMAND products_test --gtest_filter=-Paths.*)
  set_tests_properties(products_test_${machine} PROPERTIES ENVIRONMENT KILN_MACHINE=${machine})
endforeach()
