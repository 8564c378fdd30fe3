find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME assembly
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/assemble.py $<TARGET_FILE:kiln_tool>)
set_tests_properties(assembly PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT KILN_CACHE_DIR=)
