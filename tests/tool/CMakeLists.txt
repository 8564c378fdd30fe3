kiln_add_test(tool_test SOURCES ValueTest.cpp LINKS kiln_commands)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME lost_data
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/lost_data_test.py
          $<TARGET_FILE_DIR:kiln_tool>)
add_test(NAME quantize
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/quantize_test.py
          $<TARGET_FILE_DIR:kiln_tool>)
