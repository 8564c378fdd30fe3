# The Python package, laid out in python/kiln of the build folder and installed as the component
# "python". Configured by itself, this folder needs no LLVM: KILN_LIBRARY names a built libkiln.so.

if(NOT TARGET kiln)
  cmake_minimum_required(VERSION 3.25)
  project(KilnPython LANGUAGES CXX)
  set(KILN_LIBRARY "$ENV{KILN_LIBRARY}" CACHE FILEPATH "A libkiln.so that is already built")
  cmake_path(ABSOLUTE_PATH KILN_LIBRARY BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/..)
  if(NOT EXISTS "${KILN_LIBRARY}" OR IS_DIRECTORY "${KILN_LIBRARY}")
    message(FATAL_ERROR "KILN_LIBRARY is '${KILN_LIBRARY}', but it must be the path of libkiln.so")
  endif()
  add_library(kiln SHARED IMPORTED)
  set_target_properties(kiln PROPERTIES
    IMPORTED_LOCATION ${KILN_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/../runtime/include)
  file(REAL_PATH ${KILN_LIBRARY} library)
  install(FILES ${library} DESTINATION kiln RENAME libkiln.so COMPONENT python)
else()
  install(TARGETS kiln LIBRARY DESTINATION kiln COMPONENT python EXCLUDE_FROM_ALL)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/kiln)
nanobind_add_module(kiln_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  src/Call.cpp src/DLPack.cpp src/Extension.cpp src/Gil.cpp src/Library.cpp src/Rows.cpp)
target_compile_features(kiln_python PRIVATE cxx_std_20)
target_link_libraries(kiln_python PRIVATE kiln $<TARGET_NAME_IF_EXISTS:kiln_options>)
# A RUNPATH would hide the interpreter's own RPATH, and so load the system's libstdc++ into a conda
# environment whose PyTorch needs a newer one.
target_link_options(kiln_python PRIVATE LINKER:--disable-new-dtags)
set_target_properties(kiln_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)
install(TARGETS kiln_python LIBRARY DESTINATION kiln COMPONENT python EXCLUDE_FROM_ALL)

# Links, so that an edit to the Python source needs no build.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kiln kiln/*)
list(REMOVE_ITEM sources __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/kiln/${source} ${package}/${source} SYMBOLIC)
endforeach()
