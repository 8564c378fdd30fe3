// Runs a program through Kiln's public API, and compares every byte with the evaluator's.
#pragma once

#include "tests/random/Evaluator.h"

namespace kiln::fuzz {

enum class Target { Cpu, Cuda };

struct Fault {
  enum class Kind {
    WrongBits,
    Error, ///< Kiln refused the program, failed on it, or objected in check mode.
    Crash,
  };

  Kind kind;
  std::string message;
};

/// The GPU's, or those of the machine that `KILN_MACHINE` has the CPU emulate.
TensorCore tensorCoreOf(Target target);

/// On the CPU, a program that is `checked` runs a second time in check mode.
std::optional<Fault> run(const Program &program, const Evaluation &expected, Target target);

/// What an H100 would run, for finding a fault of the assembler with no GPU at hand.
std::string ptxOf(const Program &program);

/// An `InexactFunction` that asks Kiln, in a one-warp elementwise kernel on the CPU. So a program
/// that uses it tests that these bits are the same everywhere, and not that they are accurate.
void askKiln(const std::string &name, std::vector<Bits> &values);

/// The source, and then the schedule, scalars, shapes and strides as comments.
std::string describe(const Program &program);

} // namespace kiln::fuzz
