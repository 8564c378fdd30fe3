find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(KILN_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
find_program(KILN_FILECHECK FileCheck
  HINTS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_TOOLS_BINARY_DIR}/../libexec/llvm REQUIRED)
cmake_path(GET KILN_FILECHECK PARENT_PATH filecheck_dir)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# Each folder is one test, so that CTest can run them side by side.
file(GLOB entries LIST_DIRECTORIES true CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(entry IN LISTS entries)
  if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${entry})
    add_test(NAME lit-${entry}
      COMMAND ${KILN_LIT} -sv --show-unsupported ${CMAKE_CURRENT_BINARY_DIR}/${entry})
  endif()
endforeach()
