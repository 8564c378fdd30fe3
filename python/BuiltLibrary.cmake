# Imports the library that KILN_LIBRARY names as the target `kiln`, and sets `library`, `soname` and
# `programs`. Those are in bin/ beside the library's folder, in a build and in an installed tree.

set(KILN_LIBRARY "$ENV{KILN_LIBRARY}" CACHE FILEPATH "A libkiln.so that is already built")
cmake_path(ABSOLUTE_PATH KILN_LIBRARY BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/..)
file(REAL_PATH "${KILN_LIBRARY}" library)

if(NOT CMAKE_OBJDUMP)
  message(FATAL_ERROR "Found no objdump to read KILN_LIBRARY with; install binutils")
endif()
# The first release's SONAME has no number.
execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers ERROR_QUIET)
if(NOT headers MATCHES "SONAME +(libkiln\\.so[.0-9]*)\n")
  message(FATAL_ERROR "KILN_LIBRARY is '${KILN_LIBRARY}', but it must be the path of libkiln.so")
endif()
set(soname ${CMAKE_MATCH_1})

add_library(kiln SHARED IMPORTED)
set_target_properties(kiln PROPERTIES
  IMPORTED_LOCATION ${library}
  IMPORTED_SONAME ${soname}
  INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/../runtime/include)

set(programs "")
foreach(name kiln kiln-quantize)
  cmake_path(SET program NORMALIZE ${library}/../../bin/${name})
  set(headers "")
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${program} OUTPUT_VARIABLE headers ERROR_QUIET)
  if(headers MATCHES "NEEDED +${soname}\n" AND headers MATCHES "R(UN)?PATH ")
    list(APPEND programs ${program})
  else()
    message(WARNING "The package will lack `${name}`: found no ${program} built with KILN_LIBRARY")
  endif()
endforeach()
