kiln_add_test(support_test SOURCES SupportTest.cpp TeamsTest.cpp LINKS kiln_support)
target_compile_options(support_test PRIVATE -fno-exceptions)
