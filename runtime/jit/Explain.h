// Describes compiled code: how to launch it, and why it is fast or slow.
#pragma once

#include "runtime/device/cuda/Assemble.h"
#include "runtime/jit/Compiler.h"
#include "runtime/jit/Premises.h"
#include "runtime/launch/Widths.h"

namespace kiln::runtime {

/// Code, with all that is known of it. It borrows what it is given.
class Explanation {
public:
  /// `given` is as for `Premises`.
  Explanation(const Request &request, const Choices &given, const Compiled &compiled)
      : request(request), compiled(compiled), header(spellHeader(compiled.header, request.guards)),
        premises(request, given, header) {}

  /// A comment with all that the code rests on. Each line opens with `marker`.
  std::string stageComment(llvm::StringRef marker) const { return comment(marker, ""); }
  /// The same for PTX, with all else that a launch through the Driver API alone needs.
  std::string launchComment() const;

  /// The JSON of `KILN_EMIT_REPORT`. `shape` is unknown if it waits for a launch's arguments.
  std::string report(const Widths &widths, const std::optional<cuda::Cubin> &cubin,
                     const std::optional<support::LaunchShape> &shape) const;

private:
  std::string comment(llvm::StringRef marker, llvm::StringRef recipe) const;

  const Request &request;
  const Compiled &compiled;
  const HeaderText header;
  const Premises premises;
};

/// The lines of a launch's comment that say how to lay a grid on a GPU.
std::string describeLaunch(llvm::StringRef grid, const support::LaunchShape &shape);

} // namespace kiln::runtime
