file(GLOB library CONFIGURE_DEPENDS library/*.kiln)
set(embedded ${PROJECT_BINARY_DIR}/generated/Library.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DINPUTS=${library}" -DOUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/EmbedLibrary.cmake
  DEPENDS ${library} EmbedLibrary.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS frontend/*.cpp)
kiln_add_component(kiln_kernels_dsl SOURCES ${sources} ${embedded} LINKS kiln_dialect)
kiln_precompile_dialect(kiln_kernels_dsl)
