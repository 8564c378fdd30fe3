# kiln_add_bundle(TARGET NAME SOURCE file-or-library-module
#                 [KERNELS name...] [TARGETS sm_80...] [DEFINE NAME=VALUE,...] [SHAPE NAME=N,...]
#                 [WITH optional...] [WITHOUT optional...] [SCHEDULE fields])
#
# Runs `kiln bundle` during the build, and puts the result in TARGET. Its sources, in C or C++, then
# include "NAME.kilnb.h", which declares NAME_data and NAME_size. A SOURCE that ends in .kiln is a
# file, and any other names a module of the library.
function(kiln_add_bundle target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "SOURCE;SCHEDULE"
    "KERNELS;TARGETS;DEFINE;SHAPE;WITH;WITHOUT")
  if(NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "kiln_add_bundle: the name '${name}' is not an identifier of C")
  elseif(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kiln_add_bundle: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "kiln_add_bundle: no value follows ${arg_KEYWORDS_MISSING_VALUES}")
  elseif(NOT DEFINED arg_SOURCE)
    message(FATAL_ERROR "kiln_add_bundle: give SOURCE, a .kiln file or a module of the library")
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/kiln_bundles/${target})
  set(bundle ${folder}/${name}.kilnb)
  set(source ${arg_SOURCE})
  set(options -o ${bundle})
  set(imports)
  if(source MATCHES "\\.kiln$")
    # Relative, so that messages name no folder of the machine that built the bundle.
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source)
    list(APPEND options --depfile ${bundle}.d)
    set(imports DEPFILE ${bundle}.d)
  endif()
  set(keywords KERNELS TARGETS DEFINE SHAPE WITH WITHOUT SCHEDULE)
  set(flags --kernel= --target= -D --shape= --with= --without= --schedule=)
  foreach(keyword flag IN ZIP_LISTS keywords flags)
    foreach(value IN LISTS arg_${keyword})
      list(APPEND options ${flag}${value})
    endforeach()
  endforeach()

  add_custom_command(OUTPUT ${bundle}
    COMMAND Kiln::tool bundle ${options} -- ${source}
    ${imports}
    DEPENDS Kiln::tool
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Compiling the bundle ${name}.kilnb"
    VERBATIM)

  # The source includes the bundle by name alone, so a compiler cache would not see it change. The
  # step that writes the source therefore puts the bundle's hash in it.
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  set(embedding ${bundle}.c)
  if("CXX" IN_LIST languages)
    set(embedding ${bundle}.cpp)
  endif()
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/KilnEmbed.cmake)
  add_custom_command(OUTPUT ${embedding}
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DBUNDLE=${bundle} -DOUTPUT=${embedding} -P ${script}
    DEPENDS ${bundle} ${script}
    VERBATIM)
  file(CONFIGURE OUTPUT ${bundle}.h @ONLY CONTENT [[
/* Written by kiln_add_bundle. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
extern const unsigned char @name@_data[];
extern const size_t @name@_size;
#ifdef __cplusplus
}
#endif
]])

  # TARGET may belong to another folder, which cannot see these rules. Link-time optimisation would
  # not see the symbols that the assembly defines.
  add_custom_target(${target}_${name}_bundle DEPENDS ${embedding})
  add_dependencies(${target} ${target}_${name}_bundle)
  set_source_files_properties(${embedding} TARGET_DIRECTORY ${target} PROPERTIES GENERATED ON
    COMPILE_OPTIONS -fno-lto SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${embedding})
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
