add_executable(kiln-emit-ir EmitIr.cpp)
target_link_libraries(kiln-emit-ir PRIVATE kiln_kernels_dsl)
target_compile_options(kiln-emit-ir PRIVATE -fno-exceptions)
