// Holds index facts against whole tiles, element by element. The arithmetic is that of the random
// programs' evaluator, which shares no code with the compiler.
#pragma once

#include "lowering/analysis/IndexFacts.h"
#include "tests/random/Random.h"
#include "tests/random/Tiles.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <vector>

namespace kiln::lowering::test {

using fuzz::Random;
using fuzz::Tile;
using support::DType;

inline constexpr std::array kIntegerTypes = {DType::I8, DType::I16, DType::I32, DType::I64,
                                             DType::U8, DType::U16, DType::U32, DType::U64};

/// Every case of an enumeration of the dialect, so that a new one is tested unasked.
template <typename Kind>
std::vector<Kind> everyCase(std::optional<Kind> (*symbolize)(uint32_t), unsigned highest) {
  std::vector<Kind> cases;
  for (unsigned number = 0; number <= highest; ++number)
    if (const std::optional<Kind> kind = symbolize(number))
      cases.push_back(*kind);
  return cases;
}
inline const auto kUnaryKinds =
    everyCase<ir::UnaryKind>(ir::symbolizeUnaryKind, ir::getMaxEnumValForUnaryKind());
inline const auto kBinaryKinds =
    everyCase<ir::BinaryKind>(ir::symbolizeBinaryKind, ir::getMaxEnumValForBinaryKind());
inline const auto kPredicates =
    everyCase<ir::Predicate>(ir::symbolizePredicate, ir::getMaxEnumValForPredicate());

fuzz::Element elementFor(DType dtype);
/// Element `index` of an integer tile, wrapped if it is a `u64`.
int64_t numberAt(const Tile &tile, size_t index);
std::string describe(const Tile &tile);
std::string describe(const IndexFacts &facts);

/// The reference for a kind or a predicate, by its keyword in the dialect, or for "select" or
/// "fma". Null where the language does not fix the bits.
fuzz::ElementFunction referenceFor(llvm::StringRef keyword, DType operands);
/// Applies that reference to tiles of one shape.
Tile apply(llvm::StringRef keyword, llvm::ArrayRef<Tile> operands, DType result);
Tile converted(Tile tile, DType target);

/// Most are small, powers of two, or near where `dtype` wraps.
int64_t someNumber(Random &random, DType dtype);

/// Whether all that `facts` and its queries claim is true of `tile`.
testing::AssertionResult holds(const IndexFacts &facts, const Tile &tile,
                               llvm::function_ref<int64_t(mlir::Value)> valueOfSymbol);

} // namespace kiln::lowering::test
