// The arguments of a Python call, as the runtime takes them.
#pragma once

#include "Library.h"
#include "Rows.h"

#include <vector>

namespace kiln::python {

/// It borrows from `positional` and `named`. Only `arguments` may be called without the GIL.
class Call {
public:
  /// What a call that runs the kernel on the caller's tensors has too.
  struct Run {
    /// Without one, the run is in order with the current stream of each tensor's library.
    std::optional<Stream> stream;
    /// A container of the names of outputs that nobody else has seen, which may be written even
    /// where their library's arrays are immutable.
    nb::handle allocated;
    /// False where the caller tells the libraries what was written.
    bool marksWritten = true;
    /// How many of each tensor's first axes count as one.
    int32_t leadingAxes = 1;
  };

  Call(const Kernel &kernel, const nb::tuple &positional, const nb::dict &named,
       std::optional<Run> run = std::nullopt);

  Arguments arguments() const { return list; }

  // These are for a call that has a `Run`.
  bool hasMergedAxes() const { return isMerged; }
  void launch() const;
  std::vector<std::string> launchChecked() const;

private:
  /// Where a CUDA tensor is in use.
  struct Origin {
    const Library *library;
    Device device;
    Stream stream;
  };

  void add(const char *name, nb::handle value);
  Argument convert(const char *name, nb::handle given);
  Tensor view(const Library &library, nb::handle tensor);
  void note(const Origin &origin);
  Tensor admitToRun(const char *name, const Library &library, const Tensor &view);
  bool writesNext(const char *name) const;
  std::string describeNext(const char *name) const;

  template <typename Work>
  void runAndMarkWritten(Work work) const;

  const Kernel &kernel;
  const kiln_signature &signature;
  size_t count;
  std::optional<Run> run;
  std::vector<Argument> list;
  RowMerger merger;
  bool isMerged = true;
  std::optional<Origin> first;
  std::vector<Stream> streams; ///< For each argument, or empty while all share the first's.
  /// Only PyTorch needs to be told what was written, so one call tells of all.
  nb::handle markWritten;
  std::vector<nb::handle> written;
  std::vector<nb::object> owners; ///< Of memory that the arguments themselves may not keep.
  std::optional<Device> awaited;  ///< Where an immutable array is, whose library no stream orders.
};

} // namespace kiln::python
