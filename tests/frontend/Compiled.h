// Runs the front end on a string, for tests.
#pragma once

#include "kernels_dsl/frontend/Module.h"
#include "support/Header.h"

#include <string>

namespace kiln::frontend::test {

struct Compiled {
  std::string error; ///< Empty on success, and then the IR has passed the verifier.
  std::string ir;
  support::Header header;
};

Compiled compileModule(Module::Loaded module, const Specialization &given = {},
                       llvm::StringRef kernel = {});
/// The file is called "k.kiln".
Compiled compileSource(llvm::StringRef source, const Specialization &given = {});

/// A file that ends with `declarations`. Its kernel runs `statements`, from line 3, with these:
/// - tensors `x: f32[N]`, `h: bf16[N, K]`, `bias: f32[N]?`, `out y: f32[N]`, `inout count: i32[N]`;
/// - scalars `n: i32`, `s: f32` and `c: bool`; and tiles `i = arange(8)` and `t = load(x[i])`.
std::string inBody(llvm::StringRef statements, llvm::StringRef declarations = {});

std::string repeat(llvm::StringRef text, size_t count);
/// `text` for each number below `count`, with `#` replaced by it and `?` by the next.
std::string numbered(llvm::StringRef text, size_t count);

/// A new folder, removed with its files at the end of the scope.
class Folder {
public:
  Folder();
  Folder(const Folder &) = delete;
  Folder &operator=(const Folder &) = delete;
  ~Folder();

  /// Returns the file's path.
  std::string write(llvm::StringRef name, llvm::StringRef bytes) const;

  std::string path;
};

} // namespace kiln::frontend::test
