set(generated_dir ${PROJECT_BINARY_DIR}/generated/dialect)
file(MAKE_DIRECTORY ${generated_dir})
file(GLOB specifications CONFIGURE_DEPENDS *.td)
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE include_flags)

# generate(STEM INPUT KIND [FLAG...]) writes STEM.h.inc and STEM.cpp.inc.
function(generate stem input kind)
  set(command ${KILN_MLIR_TBLGEN} ${input} -I. ${include_flags} ${ARGN})
  add_custom_command(
    OUTPUT ${generated_dir}/${stem}.h.inc ${generated_dir}/${stem}.cpp.inc
    COMMAND ${command} -gen-${kind}-decls -o ${generated_dir}/${stem}.h.inc
    COMMAND ${command} -gen-${kind}-defs -o ${generated_dir}/${stem}.cpp.inc
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${specifications})
  set(generated ${generated} ${generated_dir}/${stem}.h.inc PARENT_SCOPE)
endfunction()

generate(Dialect Dialect.td dialect)
generate(Enums Enums.td enum)
generate(Attributes Types.td attrdef -attrdefs-dialect=kiln)
generate(Types Types.td typedef -typedefs-dialect=kiln)
generate(Ops Ops.td op)
generate(Interfaces Interfaces.td op-interface)

kiln_add_component(kiln_dialect
  SOURCES
    Context.cpp
    Dialect.cpp
    Folders.cpp
    KernelOp.cpp
    ScalarOps.cpp
    TileBuilder.cpp
    Types.cpp
    Verifiers.cpp
    ${generated}
  LINKS kiln_support MLIRIR MLIRSCFDialect MLIRInferTypeOpInterface MLIRSideEffectInterfaces)
