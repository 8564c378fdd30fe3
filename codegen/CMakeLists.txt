llvm_map_components_to_libnames(llvm_libraries
  nvptxcodegen nvptxdesc nvptxinfo nativecodegen passes)

kiln_add_component(kiln_codegen
  SOURCES
    Arithmetic.cpp
    Backend.cpp
    Casts.cpp
    Codegen.cpp
    Functions.cpp
    GpuBuilder.cpp
    GpuTarget.cpp
    HalfPairs.cpp
    HostTarget.cpp
    PackedCasts.cpp
    ScalarBuilder.cpp
    Schedule.cpp
    Translate.cpp
    Words.cpp
  LINKS kiln_dialect ${llvm_libraries})
