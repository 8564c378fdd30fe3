find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME benchmark COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/report_test.py)
set_tests_properties(benchmark PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tools)
