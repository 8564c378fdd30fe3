# Each uses only those above it. Only jit links the compiler.
add_subdirectory(interface)
add_subdirectory(device)
add_subdirectory(launch)
add_subdirectory(bundle)
add_subdirectory(jit)

# The part of the C ABI that both libraries have.
add_library(kiln_api OBJECT
  api/Boundary.cpp
  api/Devices.cpp
  api/Exit.cpp
  api/Kernels.cpp
  api/Modules.cpp
  api/Reflection.cpp
  api/Tensors.cpp)
target_compile_options(kiln_api PRIVATE -fno-exceptions)
target_compile_definitions(kiln_api PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln_api PUBLIC kiln_bundle)

# kiln_add_public_library(NAME SOURCE...)
function(kiln_add_public_library name)
  add_library(${name} SHARED ${ARGN})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(${name} INTERFACE cxx_std_17)
  target_compile_options(${name} PRIVATE -fno-exceptions)
  target_link_libraries(${name} PRIVATE kiln_api)

  # Only the C ABI is exported, so another LLVM can share the process. The build id keys the disk
  # cache. A CUDA graph may outlive a dlclose, so the library is never unloaded.
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:--exclude-libs,ALL
    LINKER:--build-id LINKER:-z,nodelete)
  target_link_options(${name} PRIVATE LINKER:--wrap=__cxa_atexit) # See api/Exit.cpp.
  if(KILN_HAS_LLD)
    target_link_options(${name} PRIVATE LINKER:--icf=all) # It saves a tenth of the size.
  endif()
  # The ABI only grows, so the SONAME's number stays.
  set_target_properties(${name} PROPERTIES
    LINK_DEPENDS ${exports} VERSION ${PROJECT_VERSION} SOVERSION 0)
endfunction()

kiln_add_public_library(kiln jit/api/Cache.cpp jit/api/Compiling.cpp)
target_link_libraries(kiln PRIVATE kiln_jit)
add_library(Kiln::kiln ALIAS kiln)

kiln_add_public_library(kiln_runtime api/WithoutCompiler.cpp)
set_target_properties(kiln_runtime PROPERTIES EXPORT_NAME runtime)
add_library(Kiln::runtime ALIAS kiln_runtime)
