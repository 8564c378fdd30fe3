llvm_map_components_to_libnames(llvm_libraries
  nvptxcodegen nvptxdesc nvptxinfo nativecodegen passes)

kiln_add_component(kiln_codegen
  SOURCES
    Codegen.cpp
    Translate.cpp
    common/ConvertFields.cpp
    common/InlineBranching.cpp
    common/Llvm.cpp
    common/OrderForRegisters.cpp
    common/PermuteBytes.cpp
    common/Placeholders.cpp
    common/SplitLongBlocks.cpp
    common/WidenInPairs.cpp
    host/Coroutine.cpp
    host/HostBackend.cpp
    host/HostBuilder.cpp
    host/HostEmitter.cpp
    host/HostUnits.cpp
    math/Arithmetic.cpp
    math/Casts.cpp
    math/Division.cpp
    math/Encodings.cpp
    math/Functions.cpp
    math/PackedCasts.cpp
    math/ScalarBuilder.cpp
    math/Words.cpp
    nvptx/AvoidCalls.cpp
    nvptx/HideOperands.cpp
    nvptx/InDoubles.cpp
    nvptx/MendPtx.cpp
    nvptx/PairExtremes.cpp
    nvptx/PtxBackend.cpp
    nvptx/PtxBuilder.cpp
    nvptx/PtxEmitter.cpp
    nvptx/PtxUnits.cpp
    nvptx/Workarounds.cpp
  LINKS kiln_dialect ${llvm_libraries})
kiln_precompile_dialect(kiln_codegen <llvm/IR/IRBuilder.h> <llvm/IR/PassManager.h>)
