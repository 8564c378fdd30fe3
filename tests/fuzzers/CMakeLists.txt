option(KILN_FUZZ "Build the libFuzzer programs, which need Clang" OFF)
if(NOT KILN_FUZZ)
  return()
endif()

# kiln_add_fuzzer(NAME SOURCES file... LINKS library...)
# SOURCES, which are given from the project's root, are compiled again with the sanitizers.
function(kiln_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(${name} ${arg_SOURCES})
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(${name} PRIVATE ${sanitizers} -gline-tables-only)
  target_link_options(${name} PRIVATE ${sanitizers})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
  target_link_libraries(${name} PRIVATE kiln_internal ${arg_LINKS})
endfunction()

set(file_reading
  tools/tensorfile/HostTensor.cpp tools/tensorfile/InputFile.cpp tools/tensorfile/Inputs.cpp)
kiln_add_fuzzer(npy_fuzzer
  SOURCES tests/fuzzers/NpyFuzzer.cpp tools/tensorfile/Npy.cpp ${file_reading})
kiln_add_fuzzer(safetensors_fuzzer
  SOURCES tests/fuzzers/SafetensorsFuzzer.cpp tools/tensorfile/JsonObject.cpp
          tools/tensorfile/SafetensorsReader.cpp ${file_reading})

# Any .kiln files serve as its starting inputs.
file(GLOB parsing CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/kernels_dsl/frontend/source/*.cpp
  ${PROJECT_SOURCE_DIR}/kernels_dsl/frontend/syntax/*.cpp)
list(REMOVE_ITEM parsing kernels_dsl/frontend/syntax/SourceFile.cpp) # It follows imports.
kiln_add_fuzzer(parser_fuzzer SOURCES tests/fuzzers/ParserFuzzer.cpp ${parsing})

file(GLOB launching CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/support/*.cpp ${PROJECT_SOURCE_DIR}/runtime/interface/*.cpp
  ${PROJECT_SOURCE_DIR}/runtime/launch/*.cpp ${PROJECT_SOURCE_DIR}/runtime/bundle/*.cpp)
kiln_add_fuzzer(bundle_fuzzer SOURCES tests/fuzzers/BundleFuzzer.cpp ${launching} LINKS kiln_device)
target_compile_definitions(bundle_fuzzer PRIVATE KILN_VERSION="${PROJECT_VERSION}")
