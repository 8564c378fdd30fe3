add_executable(kiln-translate Main.cpp)
target_compile_options(kiln-translate PRIVATE -fno-exceptions)
target_link_libraries(kiln-translate PRIVATE kiln_codegen MLIRParser LLVMIRReader)
