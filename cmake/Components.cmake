# The settings that Kiln's own targets share.

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld KILN_HAS_LLD)

# Warnings, arithmetic and linking, for every target.
add_library(kiln_options INTERFACE)
target_compile_options(kiln_options INTERFACE
  -Wall -Wextra -ffp-contract=off -ffunction-sections -fdata-sections
  $<$<BOOL:${KILN_WERROR}>:-Werror>)
target_link_options(kiln_options INTERFACE
  LINKER:--gc-sections LINKER:--as-needed $<$<BOOL:${KILN_HAS_LLD}>:-fuse-ld=lld>)
if(KILN_PORTABLE)
  # libgcc_s stays shared, since a process must have one unwinder.
  target_link_options(kiln_options INTERFACE -static-libstdc++ LINKER:--exclude-libs,ALL)
endif()

# The include paths of code that sees Kiln's internals and LLVM.
add_library(kiln_internal INTERFACE)
target_include_directories(kiln_internal INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(kiln_internal SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/generated ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_libraries(kiln_internal INTERFACE kiln_options LLVMSupport)

# Depends on every generated header, for the linters, which need those and no other build.
add_custom_target(kiln_generated_headers)

# kiln_add_component(NAME SOURCES file... LINKS library...)
# One folder of the compiler. Like LLVM, whose frames surround it, it has no exceptions.
function(kiln_add_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  add_library(${name} STATIC ${arg_SOURCES})
  target_compile_options(${name} PRIVATE -fno-exceptions)
  target_link_libraries(${name} PUBLIC kiln_internal ${arg_LINKS})

  set(headers ${arg_SOURCES})
  list(FILTER headers INCLUDE REGEX "\\.inc$")
  if(headers)
    add_custom_target(${name}_headers DEPENDS ${headers})
    add_dependencies(${name} ${name}_headers)
    add_dependencies(kiln_generated_headers ${name}_headers)
  endif()
endfunction()

# kiln_precompile_dialect(TARGET [HEADER...])
# Parses the dialect's and MLIR's headers once for a target, which halves the time of its build.
function(kiln_precompile_dialect target)
  target_precompile_headers(${target} PRIVATE
    <mlir/Dialect/SCF/IR/SCF.h> <llvm/ADT/TypeSwitch.h> ${PROJECT_SOURCE_DIR}/dialect/TileBuilder.h
    ${ARGN})
  # Without the stamp, the result depends on the headers' text alone, as a compiler cache needs.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

# kiln_generate(STEM INPUT KIND [FLAG...])
# Runs TableGen, to write STEM.h.inc and STEM.cpp.inc for this folder, and adds them to `generated`.
function(kiln_generate stem input kind)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(output ${PROJECT_BINARY_DIR}/generated/${folder}/${stem})
  cmake_path(GET output PARENT_PATH output_dir)
  file(MAKE_DIRECTORY ${output_dir})
  file(GLOB_RECURSE specifications CONFIGURE_DEPENDS *.td)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE include_flags)
  set(command ${KILN_MLIR_TBLGEN} ${input} -I. ${include_flags} ${ARGN})
  add_custom_command(
    OUTPUT ${output}.h.inc ${output}.cpp.inc
    COMMAND ${command} -gen-${kind}-decls -o ${output}.h.inc
    COMMAND ${command} -gen-${kind}-defs -o ${output}.cpp.inc
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${specifications})
  set(generated ${generated} ${output}.h.inc PARENT_SCOPE)
endfunction()
