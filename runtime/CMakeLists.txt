add_subdirectory(device/cpu)

add_library(kiln SHARED
  api/Boundary.cpp
  api/Devices.cpp
  api/Kernels.cpp
  api/Reflection.cpp
  api/Tensors.cpp
  cache/CodeCache.cpp
  cache/DiskCache.cpp
  cache/PlanCache.cpp
  cache/Statistics.cpp
  device/cuda/Assemble.cpp
  device/cuda/Code.cpp
  device/cuda/Driver.cpp
  Binding.cpp
  Call.cpp
  Compiler.cpp
  Device.cpp
  Emit.cpp
  Explain.cpp
  ForkGuard.cpp
  HeaderText.cpp
  KernelHandle.cpp
  Launch.cpp
  Placement.cpp
  Plan.cpp
  Prepared.cpp
  Scalar.cpp
  ShapeClass.cpp
  Target.cpp
  Tune.cpp
  Variant.cpp
  View.cpp)
add_library(Kiln::kiln ALIAS kiln)

target_include_directories(kiln PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(kiln INTERFACE cxx_std_17)
target_compile_options(kiln PRIVATE -fno-exceptions)
target_compile_definitions(kiln PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln PRIVATE
  kiln_kernels_dsl kiln_lowering kiln_codegen kiln_cpu LLVMTargetParser ${CMAKE_DL_LIBS})

# Only the C ABI is exported, so another LLVM can share the process. The build id keys the disk
# cache. A CUDA graph may outlive a dlclose, so the library is never unloaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(kiln PRIVATE
  LINKER:--version-script=${exports} LINKER:--exclude-libs,ALL LINKER:--build-id LINKER:-z,nodelete)
if(KILN_HAS_LLD)
  target_link_options(kiln PRIVATE LINKER:--icf=all) # It saves a tenth of the size.
endif()
set_target_properties(kiln PROPERTIES LINK_DEPENDS ${exports})

# Kiln declares the driver's calls itself. Where a toolkit is at hand, the build checks them.
find_path(KILN_CUDA_INCLUDE_DIR cuda.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(KILN_CUDA_INCLUDE_DIR)
  file(STRINGS ${KILN_CUDA_INCLUDE_DIR}/cuda.h recent_cuda REGEX "cuLibraryLoadData" LIMIT_COUNT 1)
endif()
if(recent_cuda)
  add_library(kiln_cuda_header INTERFACE)
  target_include_directories(kiln_cuda_header SYSTEM INTERFACE ${KILN_CUDA_INCLUDE_DIR})
  add_library(kiln_driver_check OBJECT device/cuda/DriverCheck.cpp)
  target_link_libraries(kiln_driver_check PRIVATE kiln_internal kiln_cuda_header)
  add_dependencies(kiln kiln_driver_check)
endif()
