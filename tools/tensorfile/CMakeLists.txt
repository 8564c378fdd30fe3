add_library(kiln_tensorfile STATIC
  HostTensor.cpp InputFile.cpp Inputs.cpp JsonObject.cpp Npy.cpp OutputFile.cpp Process.cpp
  SafetensorsReader.cpp SafetensorsWriter.cpp Temporaries.cpp)
# Of Kiln's API it needs only the names of the types, so it does not link the library.
target_include_directories(kiln_tensorfile PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(kiln_tensorfile PUBLIC kiln_internal)
