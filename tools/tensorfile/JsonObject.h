// Parses the JSON of a file that may be damaged.
#pragma once

#include "tools/tensorfile/InputFile.h"

#include "llvm/Support/JSON.h"

namespace kiln::tensorfile {

/// `text` is the part of `file` that `what` names. Throws `FileError`.
llvm::json::Object parseJsonObject(const InputFile &file, llvm::StringRef text,
                                   const llvm::Twine &what);

} // namespace kiln::tensorfile
