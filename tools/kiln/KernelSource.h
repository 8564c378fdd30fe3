// Finds the kernel that a command names, and reads the options that specialise it.
#pragma once

#include "tools/kiln/CommandLine.h"
#include "tools/kiln/Element.h"

#include <kiln/kiln.h>

namespace kiln::tool {

/// What a KERNEL operand names: a source file, a bundle, a library module, or one kernel of that.
struct KernelSource {
  std::string operand;
  Module module;
  std::string prefix; ///< "q8_0." in the library, and empty for a file.
  std::vector<std::string> kernels;

  static KernelSource open(const std::string &operand);
  /// Throws, with a hint, if there is none of this name.
  void requireKernel(const std::string &name) const;
};

/// The kernel of the first operand, `--kernel`, `--warps` and `--schedule`.
struct ChosenKernel {
  std::string name; ///< With its library module.
  Module module;
  Kernel kernel;
  std::vector<Parameter> parameters = kernel.parameters();

  enum class Extents { AsInALaunch, CompiledIn };
  /// `extents` says what becomes of those that `--shape` gives.
  static ChosenKernel from(const CommandLine &line, Extents extents = Extents::AsInALaunch);

  /// Null if there is none.
  const Parameter *findParameter(const std::string &name) const;
  /// Throws, with a hint, if there is none.
  const Parameter &parameter(const std::string &name) const;
  /// The optional parameters that `--with` or `--without` names.
  std::vector<std::string> optionalsNamedBy(const CommandLine &line, const Option &option) const;

  /// Compiles under `-D`, `--shape`, `--with`, `--without`, `--target` and `--generic`.
  std::string compile(const CommandLine &line, Emit emit) const;
};

/// Those of `--warps` and `--schedule`.
KernelOptions optionsOf(const CommandLine &line);

Argument argumentOf(const std::string &name, Number number);
/// A number or a dtype.
Argument definitionOf(const Assignment &given);
/// Those of `-D` and `--shape`.
std::vector<Argument> definitionsOf(const CommandLine &line);

} // namespace kiln::tool
