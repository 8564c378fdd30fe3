// The tool's options, and the function behind each command. Main.cpp says which takes which.
#pragma once

#include "tools/kiln/CommandLine.h"

namespace kiln::tool {

inline constexpr Option kKernel = {"--kernel", "NAME", "the kernel, where the file has several"};
inline constexpr Option kDefine = {"-D", "NAME=VALUE", "set a constant or a type parameter"};
inline constexpr Option kWarps = {"--warps", "N", "warps in a program: a power of two up to 32"};
inline constexpr Option kSchedule = {"--schedule", "FIELDS",
                                     "any of warps=N,unroll=N,stages=N,cluster=N,pack=N"};
inline constexpr Option kShape = {"--shape", "NAME=N", "give an extent"};
inline constexpr Option kWith = {"--with", "NAME,...", "make these optional inputs present"};
inline constexpr Option kWithout = {"--without", "NAME,...", "leave out these optional outputs"};
inline constexpr Option kTarget = {"--target", "TARGET", "the GPU, such as sm_80 (default sm_90)"};
inline constexpr Option kGeneric = {"--generic", "",
                                    "assume nothing of strides, alignment or extents"};
inline constexpr Option kEmit = {"--emit", "STAGE",
                                 "ir, layout, thread, llvm, ptx (default) or cubin"};
inline constexpr Option kOutput = {"-o", "FILE", "write to FILE, whole or not at all", "--output"};
inline constexpr Option kInputs = {"--inputs", "FILE",
                                   "bind the tensors of a .safetensors file by name"};
inline constexpr Option kSeed = {"--seed", "N", "the seed of randn: values (default 0)"};
inline constexpr Option kDevice = {"--device", "DEVICE", "auto (default), cpu, cuda or cuda:N"};
inline constexpr Option kCheck = {"--check", "",
                                  "look for races, false asserts and bad indices, on the CPU"};
inline constexpr Option kRuns = {"--runs", "N", "timed runs (default 15)"};
inline constexpr Option kBytes = {"--bytes", "N", "the bytes that one launch reads and writes"};
inline constexpr Option kPtx = {"--ptx", "", "also print the PTX, interleaved with the source"};
inline constexpr Option kJson = {"--json", "", "print JSON"};

// `kiln bundle` takes lists.
inline constexpr Option kKernels = {"--kernel", "NAME,...", "only these kernels"};
inline constexpr Option kDefines = {"-D", "NAME=VALUE,...",
                                    "the values of a constant or a type parameter"};
inline constexpr Option kShapes = {"--shape", "NAME=N,...", "the values of an extent"};
inline constexpr Option kTargets = {"--target", "TARGET,...",
                                    "the GPUs, such as sm_80,sm_90 (default sm_90)"};
inline constexpr Option kDepfile = {"--depfile", "FILE",
                                    "write a Make rule that names the source and its imports"};

ExitStatus check(const CommandLine &line);
ExitStatus compile(const CommandLine &line);
ExitStatus bundle(const CommandLine &line);
ExitStatus run(const CommandLine &line);
ExitStatus inspect(const CommandLine &line);
ExitStatus bench(const CommandLine &line);
ExitStatus tune(const CommandLine &line);
ExitStatus list(const CommandLine &line);
ExitStatus cache(const CommandLine &line);

} // namespace kiln::tool
