kiln_add_test(tensorfile_test SOURCES NpyTest.cpp SafetensorsTest.cpp LINKS kiln_tensorfile)
