add_subdirectory(cpu)

kiln_add_component(kiln_device
  SOURCES
    cuda/Assemble.cpp
    cuda/Driver.cpp
    cuda/EncodedMap.cpp
    cuda/FitRegisters.cpp
    cuda/LoadedKernel.cpp
    Device.cpp
    Target.cpp
  LINKS kiln_interface LLVMTargetParser ${CMAKE_DL_LIBS})

# Kiln declares the driver's calls itself. Where a toolkit is at hand, the build checks them.
find_path(KILN_CUDA_INCLUDE_DIR cuda.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(KILN_CUDA_INCLUDE_DIR)
  file(STRINGS ${KILN_CUDA_INCLUDE_DIR}/cuda.h recent_cuda REGEX "cuLibraryLoadData" LIMIT_COUNT 1)
endif()
if(recent_cuda)
  add_library(kiln_cuda_header INTERFACE)
  target_include_directories(kiln_cuda_header SYSTEM INTERFACE ${KILN_CUDA_INCLUDE_DIR})
  add_library(kiln_driver_check OBJECT cuda/DriverCheck.cpp)
  target_link_libraries(kiln_driver_check PRIVATE kiln_internal kiln_cuda_header)
  add_dependencies(kiln_device kiln_driver_check)
endif()
