kiln_add_component(kiln_jit
  SOURCES
    Advice.cpp
    bundler/Bundler.cpp
    bundler/Forms.cpp
    bundler/Programs.cpp
    bundler/ShapeClasses.cpp
    CodeCache.cpp
    Compiler.cpp
    DiskCache.cpp
    Emit.cpp
    Explain.cpp
    HeaderText.cpp
    Image.cpp
    JitSource.cpp
    Premises.cpp
    Request.cpp
    SourceModule.cpp
    Statistics.cpp
    Trial.cpp
    Tune.cpp
  LINKS kiln_bundle kiln_cpu kiln_kernels_dsl kiln_lowering kiln_codegen)
target_compile_definitions(kiln_jit PRIVATE KILN_VERSION="${PROJECT_VERSION}")
