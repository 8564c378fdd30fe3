add_executable(kiln_quantize
  Caveats.cpp Exclusions.cpp Layout.cpp Main.cpp ModelConfig.cpp ModelFolder.cpp Plan.cpp
  Quantizer.cpp Report.cpp Roles.cpp StagedFolder.cpp Weights.cpp)
set_target_properties(kiln_quantize PROPERTIES OUTPUT_NAME kiln-quantize)
target_link_libraries(kiln_quantize PRIVATE kiln kiln_tensorfile)
