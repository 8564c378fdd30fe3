if(NOT KILN_BUILD_PYTHON)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME editors COMMAND Python::Interpreter -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
