kiln_add_test(tensorfile_test SOURCES NpyTest.cpp SafetensorsTest.cpp TemporariesTest.cpp LINKS kiln_tensorfile)
