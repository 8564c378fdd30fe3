# Each uses only those above it. Only jit links the compiler.
add_subdirectory(interface)
add_subdirectory(device)
add_subdirectory(launch)
add_subdirectory(jit)

add_library(kiln SHARED
  api/Boundary.cpp
  api/Devices.cpp
  api/Exit.cpp
  api/Kernels.cpp
  api/Reflection.cpp
  api/Tensors.cpp)
add_library(Kiln::kiln ALIAS kiln)

target_include_directories(kiln PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(kiln INTERFACE cxx_std_17)
target_compile_options(kiln PRIVATE -fno-exceptions)
target_compile_definitions(kiln PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln PRIVATE kiln_jit)

# Only the C ABI is exported, so another LLVM can share the process. The build id keys the disk
# cache. A CUDA graph may outlive a dlclose, so the library is never unloaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
target_link_options(kiln PRIVATE
  LINKER:--version-script=${exports} LINKER:--exclude-libs,ALL LINKER:--build-id LINKER:-z,nodelete)
target_link_options(kiln PRIVATE LINKER:--wrap=__cxa_atexit) # See api/Exit.cpp.
if(KILN_HAS_LLD)
  target_link_options(kiln PRIVATE LINKER:--icf=all) # It saves a tenth of the size.
endif()
# The ABI only grows, so the SONAME's number stays.
set_target_properties(kiln PROPERTIES LINK_DEPENDS ${exports} VERSION ${PROJECT_VERSION} SOVERSION 0)
