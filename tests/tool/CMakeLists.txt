kiln_add_test(tool_test SOURCES ValueTest.cpp LINKS kiln_commands)
