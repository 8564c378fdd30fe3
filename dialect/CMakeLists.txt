kiln_generate(Dialect Dialect.td dialect)
kiln_generate(Enums Enums.td enum)
kiln_generate(Attributes Types.td attrdef -attrdefs-dialect=kiln)
kiln_generate(Types Types.td typedef -typedefs-dialect=kiln)
kiln_generate(Ops Ops.td op)
kiln_generate(Interfaces Interfaces.td op-interface)

kiln_add_component(kiln_dialect
  SOURCES
    CombiningVerifiers.cpp
    Context.cpp
    ControlFlow.cpp
    Dialect.cpp
    Folders.cpp
    HostSteps.cpp
    KernelOp.cpp
    Kinds.cpp
    ProductVerifiers.cpp
    ScalarOps.cpp
    SharedTypes.cpp
    SharedVerifiers.cpp
    SpreadVerifiers.cpp
    Teams.cpp
    TileBuilder.cpp
    Types.cpp
    Verifiers.cpp
    Work.cpp
    ${generated}
  LINKS kiln_support MLIRIR MLIRSCFDialect MLIRInferTypeOpInterface MLIRSideEffectInterfaces)
kiln_precompile_dialect(kiln_dialect)
