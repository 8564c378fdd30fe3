kiln_generate(analysis/LayoutOpInterface analysis/LayoutOpInterface.td op-interface)
kiln_generate(passes/ExpandOpInterface passes/ExpandOpInterface.td op-interface)
kiln_generate(thread/DistributeOpInterface thread/DistributeOpInterface.td op-interface)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
kiln_add_component(kiln_lowering
  SOURCES ${sources} ${generated}
  LINKS kiln_dialect MLIRTransforms MLIRTransformUtils)
kiln_precompile_dialect(kiln_lowering)
