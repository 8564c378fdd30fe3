# Finds LLVM and MLIR 22, and arranges for both to be linked statically.

if(KILN_PORTABLE)
  set(ZLIB_USE_STATIC_LIBS ON)
endif()
find_package(MLIR CONFIG QUIET HINTS /usr/lib/llvm-22 $ENV{CONDA_PREFIX})
if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR
    "Kiln needs LLVM and MLIR 22. On Debian, `tools/dev build` installs them. Elsewhere, install "
    "conda-forge's `mlir=22` and `llvmdev=22`, or set MLIR_DIR to a folder with MLIRConfig.cmake.")
endif()

# Distributions make MLIR's archives depend on the shared LLVM, which would clash with any other
# LLVM in the process.
get_directory_property(imported_targets IMPORTED_TARGETS)
foreach(target IN LISTS imported_targets)
  get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
  if(libraries AND "LLVM" IN_LIST libraries)
    list(TRANSFORM libraries REPLACE "^LLVM$" LLVMSupport)
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
  endif()
endforeach()

if(KILN_PORTABLE)
  get_target_property(libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
  list(TRANSFORM libraries REPLACE "^zstd::libzstd_shared$" zstd::libzstd_static)
  set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
endif()

find_program(KILN_MLIR_TBLGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
