# A project of its own, which builds against an installed Kiln. README.md has the commands.
cmake_minimum_required(VERSION 3.25)
project(KilnExamples LANGUAGES CXX)

find_package(Kiln REQUIRED)
enable_testing()

function(add_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

foreach(name jit_from_string batch_sizes)
  add_example(${name} Kiln::kiln)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Kiln needs no CUDA toolkit, but these two call CUDA themselves.
find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_FOUND)
  message(STATUS "Found no CUDA toolkit: leaving out cuda_graph and driver_api")
  return()
endif()

add_example(cuda_graph Kiln::kiln CUDA::cudart_static)
add_test(NAME cuda_graph COMMAND cuda_graph)

# This one does not link Kiln: the tool writes its PTX during the build.
add_example(driver_api CUDA::cuda_driver)
set_target_properties(driver_api PROPERTIES SKIP_BUILD_RPATH ON)
add_custom_command(OUTPUT axpy.ptx
  COMMAND Kiln::tool compile ${CMAKE_CURRENT_SOURCE_DIR}/axpy.kiln --target sm_80 -o axpy.ptx
  DEPENDS axpy.kiln)
target_sources(driver_api PRIVATE axpy.ptx)
add_test(NAME driver_api COMMAND driver_api axpy.ptx)
set_tests_properties(driver_api PROPERTIES
  SKIP_REGULAR_EXPRESSION "libcuda.so.1: cannot open;there is no GPU")
