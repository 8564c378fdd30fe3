# Built with Kiln, not with the other examples: it uses the tool's reader and writer of tensor files.
add_executable(kiln_quantize Main.cpp Quantizer.cpp)
set_target_properties(kiln_quantize PROPERTIES OUTPUT_NAME kiln-quantize)
target_link_libraries(kiln_quantize PRIVATE kiln kiln_tensorfile)
