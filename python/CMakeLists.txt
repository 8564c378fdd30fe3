# The Python package, laid out in python/kiln of the build folder and installed as the component
# "python". Configured by itself, this folder needs no LLVM: KILN_LIBRARY names a built libkiln.so.

if(NOT TARGET kiln)
  cmake_minimum_required(VERSION 3.25)
  project(KilnPython LANGUAGES CXX)
  include(BuiltLibrary.cmake)
else()
  set(library $<TARGET_FILE:kiln>)
  set(soname $<TARGET_SONAME_FILE_NAME:kiln>)
  set(programs $<TARGET_FILE:kiln_tool> $<TARGET_FILE:kiln_quantize>)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/kiln)
# The domain keeps its exceptions from other nanobind modules, whose libstdc++ may be another.
nanobind_add_module(kiln_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN kiln
  src/Call.cpp src/DLPack.cpp src/Extension.cpp src/Gil.cpp src/Library.cpp src/Rows.cpp)
target_compile_features(kiln_python PRIVATE cxx_std_20)
target_link_libraries(kiln_python PRIVATE kiln $<TARGET_NAME_IF_EXISTS:kiln_options>)
# A RUNPATH would hide the interpreter's own RPATH, and so load the system's libstdc++ into a conda
# environment whose PyTorch needs a newer one.
target_link_options(kiln_python PRIVATE LINKER:--disable-new-dtags)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
target_link_options(kiln_python PRIVATE LINKER:--version-script=${exports})
set_target_properties(kiln_python PROPERTIES LINK_DEPENDS ${exports}
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)

set(component COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS kiln_python LIBRARY DESTINATION kiln ${component})
install(FILES _kiln_commands.py DESTINATION . ${component})
install(CODE "
  set(library [[${library}]])
  set(soname [[${soname}]])
  set(programs [[${programs}]])
  set(strip [[${CMAKE_STRIP}]])
  include([[${CMAKE_CURRENT_SOURCE_DIR}/InstallBinaries.cmake]])" ${component})

# Links, so that an edit to the Python source needs no build.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kiln kiln/*)
list(REMOVE_ITEM sources __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/kiln/${source} ${package}/${source} SYMBOLIC)
endforeach()
