# Each folder holds the programs that were written against one release, and is never edited.

if(KILN_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
endif()

# add_released_program(NAME FOLDER SOURCE HEADERS)
# It has none of Kiln's own options, since a compiler's new warning is no reason to edit it.
function(add_released_program name folder source headers)
  add_executable(${name} ${folder}/${source})
  set_target_properties(${name} PROPERTIES C_STANDARD 99 CXX_STANDARD 17)
  target_include_directories(${name} PRIVATE ${headers})
  target_link_libraries(${name} PRIVATE $<LINK_ONLY:kiln> ${CMAKE_DL_LIBS})
  add_test(NAME ${name} COMMAND ${name} ${folder}/kernels/scale.kiln)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT KILN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/${name}-cache)
endfunction()

# tests/bundle launches their kernels.
file(GLOB bundles CONFIGURE_DEPENDS */kernels.kilnb)
foreach(bundle IN LISTS bundles)
  cmake_path(GET bundle PARENT_PATH folder)
  cmake_path(GET folder FILENAME format)
  add_test(NAME released_${format}_frozen
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/checksums.sh ${folder} ${folder}.sha256)
endforeach()

file(GLOB programs CONFIGURE_DEPENDS */program.c)
foreach(program IN LISTS programs)
  cmake_path(GET program PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)
  set(name released_${release})

  add_test(NAME ${name}_frozen
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/checksums.sh ${folder} ${folder}.sha256)

  # Its own headers try the library's binary interface, and today's the source interface.
  foreach(language c cpp)
    add_released_program(${name}_${language}_binary ${folder} program.${language} ${folder}/include)
    add_released_program(${name}_${language}_source ${folder} program.${language}
      ${PROJECT_SOURCE_DIR}/runtime/include)
  endforeach()

  if(KILN_BUILD_PYTHON)
    add_test(NAME ${name}_python COMMAND Python::Interpreter -B -m pytest -q ${folder})
    set(environment
      PYTHONPATH=${PROJECT_BINARY_DIR}/python
      KILN_TOOL=$<TARGET_FILE:kiln_tool>
      KILN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/${name}_python-cache
      GLOO_SOCKET_IFNAME=lo)
    set_tests_properties(${name}_python PROPERTIES ENVIRONMENT "${environment}" COST 50)
  endif()
endforeach()
