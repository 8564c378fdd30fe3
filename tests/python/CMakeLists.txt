if(NOT KILN_BUILD_PYTHON)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME python COMMAND Python::Interpreter -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set(environment
  PYTHONPATH=${PROJECT_BINARY_DIR}/python
  KILN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kiln-cache
  TORCHINDUCTOR_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/inductor-cache
  TORCHINDUCTOR_COMPILE_THREADS=1)
set_tests_properties(python PROPERTIES ENVIRONMENT "${environment}" COST 100)
