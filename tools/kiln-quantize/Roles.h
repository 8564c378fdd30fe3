// Tells a checkpoint's tensors apart.
//
// A file holds names and shapes, but not the modules that own them: an embedding table, a router
// and a transposed Conv1D weight all look like a Linear's. So a matrix counts as a Linear's only if
// it has a name that models give to nothing else, and lies in the language model's layers.
#pragma once

#include "tools/kiln-quantize/ModulePath.h"
#include "tools/tensorfile/StoredType.h"

#include <map>

namespace kiln::quantize {

using StoredTypes = std::map<std::string, tensorfile::StoredType>;

enum class Role : uint8_t {
  Linear, ///< [out, in].
  Embedding,
  Head,
  Router,
  Tower,      ///< A part for images or sound, or its projector.
  Draft,      ///< A layer for multi-token prediction.
  StateSpace, ///< What makes a state-space layer's steps and matrices.
  NotAMatrix, ///< Such as a convolution's weight, or a parameter that is not named `weight`.
  StackedExperts,
  Transposed,      ///< A Conv1D's [in, out].
  MaybeTransposed, ///< It has a name that both a Conv1D and a Linear are given.
  Unknown,
};

/// The role of each tensor of rank 2 or more. `modelType` may be empty.
std::map<std::string, Role> findRoles(const StoredTypes &tensors, StringRef modelType);

/// False for a file of made-up names, in which there are no roles to find.
bool looksLikeAModel(const std::map<std::string, Role> &roles);

/// What the names of towers hold, in lower case.
llvm::ArrayRef<StringRef> towerWords();
/// The last components of the names of heads.
llvm::ArrayRef<StringRef> headNames();

/// Modules with the same result are one matrix in an engine, under one global scale.
std::string fusedModuleOf(StringRef module, StringRef modelType);

} // namespace kiln::quantize
