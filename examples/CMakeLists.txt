# A project of its own, which builds against an installed Kiln. README.md has the commands.
cmake_minimum_required(VERSION 3.25)
project(KilnExamples LANGUAGES CXX)

set(GPU_TARGETS sm_80 sm_90 CACHE STRING "The GPUs that embedded_bundle has code for")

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

# This one has no compiler: its kernels are compiled during the build, and lie inside it.
add_example(embedded_bundle Kiln::runtime)
kiln_add_bundle(embedded_bundle logprob SOURCE logprob KERNELS forward TARGETS ${GPU_TARGETS}
  WITHOUT entropy log_sum_sq_probs mean_logit is_top1)
kiln_add_bundle(embedded_bundle matmul SOURCE kernels/matmul.kiln KERNELS matmul
  TARGETS ${GPU_TARGETS} DEFINE T=bf16)
add_test(NAME embedded_bundle COMMAND embedded_bundle)
set_tests_properties(embedded_bundle PROPERTIES SKIP_REGULAR_EXPRESSION "there is no GPU")

# The same program on the JIT, to compare with.
add_executable(embedded_bundle_jit embedded_bundle.cpp)
target_link_libraries(embedded_bundle_jit PRIVATE Kiln::kiln)
target_compile_definitions(embedded_bundle_jit PRIVATE
  WITH_JIT MATMUL_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/kernels/matmul.kiln")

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
