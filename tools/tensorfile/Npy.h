// Reads NumPy's .npy files.
#pragma once

#include "tools/tensorfile/HostTensor.h"

#include <string>

namespace kiln::tensorfile {

/// Takes versions 1 to 3. The data is mapped, unless it is big-endian or in Fortran order and must
/// be rearranged. Throws `FileError`.
HostTensor readNpy(const std::string &path);

} // namespace kiln::tensorfile
