llvm_map_components_to_libnames(llvm_libraries
  nvptxcodegen nvptxdesc nvptxinfo nativecodegen passes)

kiln_add_component(kiln_codegen
  SOURCES
    Backend.cpp
    Codegen.cpp
    Translate.cpp
    host/HostEmitter.cpp
    math/Arithmetic.cpp
    math/Casts.cpp
    math/Functions.cpp
    math/PackedCasts.cpp
    math/ScalarBuilder.cpp
    math/Words.cpp
    nvptx/GpuBuilder.cpp
    nvptx/HalfPairs.cpp
    nvptx/OrderForRegisters.cpp
    nvptx/PtxEmitter.cpp
  LINKS kiln_dialect ${llvm_libraries})
