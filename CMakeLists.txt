cmake_minimum_required(VERSION 3.25)
project(Kiln VERSION 0.1.0 DESCRIPTION "A tile-kernel JIT compiler" LANGUAGES C CXX)

option(KILN_BUILD_TESTS "Build Kiln's tests" ${PROJECT_IS_TOP_LEVEL})
option(KILN_BUILD_PYTHON "Build the Python package; its interpreter needs nanobind" OFF)
option(KILN_PORTABLE "Link libstdc++, zlib and zstd statically" OFF)
option(KILN_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/StaticLLVM.cmake)
include(cmake/Components.cmake)

# Each folder uses only those above it.
add_subdirectory(support)
add_subdirectory(dialect)
add_subdirectory(kernels_dsl)
add_subdirectory(lowering)
add_subdirectory(codegen)
add_subdirectory(runtime)
if(KILN_BUILD_PYTHON)
  add_subdirectory(python)
endif()
add_subdirectory(tools)

include(cmake/Install.cmake)
include(cmake/KilnBundle.cmake) # For a project that has Kiln as a subproject.

if(KILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
