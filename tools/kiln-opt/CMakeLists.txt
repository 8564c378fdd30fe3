add_executable(kiln-opt Main.cpp)
target_compile_options(kiln-opt PRIVATE -fno-exceptions)
target_link_libraries(kiln-opt PRIVATE kiln_lowering MLIROptLib LLVMRemarks)
