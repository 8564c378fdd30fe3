// Source as people save it, imports, signatures, and the size of what the checker emits.

#include "tests/frontend/Compiled.h"

#include "llvm/ADT/StringExtras.h"

#include <gmock/gmock.h>

#include <ctime>

namespace kiln::frontend::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr llvm::StringLiteral kClean = "kernel k(x: f32[N],\n"
                                       "         out y: f32[N]):\n"
                                       "    '''Copies.\n"
                                       "    Slowly.'''\n"
                                       "    grid(1)\n"
                                       "    for i in range(N):\n"
                                       "        store(y[i], 2 * \\\n"
                                       "              load(x[i]))\n";

std::string replaced(llvm::StringRef text, llvm::StringRef from, llvm::StringRef to) {
  return llvm::join(llvm::split(text, from), to);
}

std::string toUtf16(llvm::StringRef ascii, bool isBigEndian) {
  std::string bytes = isBigEndian ? "\xFE\xFF" : "\xFF\xFE";
  for (char c : ascii)
    bytes += isBigEndian ? std::string{0, c} : std::string{c, 0};
  return bytes;
}

std::string irOf(llvm::StringRef source, const Specialization &given = {}) {
  Compiled compiled = compileSource(source, given);
  EXPECT_EQ(compiled.error, "");
  return compiled.ir;
}

TEST(Source, MeansTheSameHoweverItWasSaved) {
  std::string expected = irOf(kClean);
  for (const std::string &saved : {
           replaced(kClean, "\n", "\r\n"),
           replaced(kClean, "\n", "\r"),
           "\xEF\xBB\xBF" + kClean.str(),
           replaced(kClean, "    ", "\t"),
           replaced(kClean, ":\n", ":  # gr\u00F6\u00DFe \u6570 \U0001F525\n\n  \t\n# left\n"),
           replaced(kClean, ":\n", ":  # Latin-1: gr\xF6\xDF\n"),
           kClean.drop_back().str(),
           kClean.str() + "\f\n   ",
           toUtf16(replaced(kClean, "\n", "\r\n"), /*isBigEndian=*/false),
           toUtf16(kClean, /*isBigEndian=*/true),
       })
    EXPECT_EQ(irOf(saved), expected) << saved;
}

TEST(Source, CutOffAnywhereIsCompiledOrRefusedWithAPlace) {
  for (size_t length = 1; length < kClean.size(); ++length) {
    Compiled compiled = compileSource(kClean.take_front(length));
    EXPECT_TRUE(!compiled.ir.empty() || llvm::StringRef(compiled.error).starts_with("k.kiln:"))
        << compiled.error;
  }
}

TEST(Source, MayUseTheHeadersWordsAsNames) {
  EXPECT_THAT(irOf("def require(v): return v\n"
                   "kernel sum(out: f32[N], out inout: f32[N], const: f32):\n"
                   "  grid = 2; schedule = grid; inplace = 1\n"
                   "  grid(schedule)\n"
                   "  kernel = sum(load(out[arange(4)])); require(kernel)\n"
                   "  store(inout[inplace], require(kernel) * const)\n"),
              HasSubstr("kiln.store"));
}

TEST(Imports, AreReadBesideTheFileAndCoveredByTheDigest) {
  Folder folder;
  std::string main = folder.write("main.kiln", inBody("store(y[0], util.twice(s))", "import util"));
  folder.write("util.kiln", "import deep\ndef twice(v): return v * deep.TWO");
  auto digest = [&] { return llvm::cantFail(Module::fromFile(main))->digest().str(); };

  folder.write("deep.kiln", "const TWO = 2.0");
  std::string before = digest();
  EXPECT_EQ(digest(), before);
  EXPECT_THAT(compileModule(Module::fromFile(main)).ir, HasSubstr("2.000000e+00"));
  folder.write("deep.kiln", "const TWO = 2.5");
  EXPECT_NE(digest(), before);
}

TEST(TokenDigest, OutlivesCommentsAndSpacingAlone) {
  auto digest = [](llvm::StringRef text) {
    return llvm::cantFail(Module::fromSource(text, "k.kiln"))->tokenDigest();
  };
  const std::string before = digest("def f(v):\n  'Doc'\n  if v: v = 1\n  return v\n");
  EXPECT_EQ(digest("# New\n\ndef f( v ):\n    'Other'\n    if v: v=1  # too\n    return v"),
            before);
  EXPECT_NE(digest("def f(v):\n  'Doc'\n  if v: v = 2\n  return v\n"), before);
  EXPECT_NE(digest("def f(v):\n  if v:\n    v = 1\n    v = 2\n  return v\n"),
            digest("def f(v):\n  if v:\n    v = 1\n  v = 2\n  return v\n"));
}

TEST(Signature, DescribesEachParameter) {
  auto module = llvm::cantFail(Module::fromSource(
      "const PAIR = 2\n"
      "def half(n): return cdiv(n, PAIR)\n"
      "kernel k[T: (bf16, f32)](x: T[M, K], bias: T[B]?, out y: u8[M, half(K), D, PAIR],\n"
      "    scale: f32 = 1 / PAIR, const D: i64, const BLOCK = next_pow2(K) * (1 if T == f32 else "
      "2)):\n"
      "  \"\"\"Packs.\n\n  Indented\n    more.\n  \"\"\"\n"
      "  inplace(y, x); grid(M)\n",
      "k.kiln"));
  const Kernel &kernel = module->kernels()[0];
  const Signature &signature = kernel.signature();
  EXPECT_EQ(signature.doc, "Packs.\n\nIndented\n  more.");
  EXPECT_THAT(signature.extents, ElementsAre("M", "K", "B"));
  EXPECT_THAT(signature.inplace, ElementsAre(testing::FieldsAre(2, 0)));
  const std::vector<Axis> &shape = signature.parameters[2].shape;
  using enum Axis::Kind;
  EXPECT_THAT((std::array{shape[0].kind, shape[1].kind, shape[2].kind, shape[3].kind}),
              ElementsAre(Extent, Computed, Const, Computed));

  Extents extents{{"M", 3}, {"K", 9}};
  Specialization given{{}, {{"D", int64_t{5}}, {"PAIR", int64_t{4}}}, {}};
  Specialization chosen = llvm::cantFail(kernel.complete(given, extents));
  EXPECT_EQ(chosen.types.at("T"), support::DType::BF16);
  EXPECT_EQ(chosen.constants.at("BLOCK"), Constant(int64_t{32}));
  EXPECT_EQ(llvm::cantFail(kernel.constant("PAIR", chosen)), Constant(int64_t{4}));
  EXPECT_EQ(llvm::cantFail(kernel.constant("PAIR", {chosen.types, {}, {}})), Constant(int64_t{2}));
  EXPECT_EQ(llvm::cantFail(kernel.sizeOf(signature.parameters[2], 1, chosen, extents)), 3);
  EXPECT_EQ(llvm::cantFail(kernel.defaultOf(signature.parameters[3], chosen, extents)),
            std::bit_cast<uint32_t>(0.25F));

  std::vector<std::string> names;
  for (const support::Argument &argument : argumentsOf(signature, chosen))
    names.push_back(argument.name);
  EXPECT_THAT(names, ElementsAre("x", "x", "x", "y", "y", "y", "y", "y", "scale", "M", "K"));
}

TEST(Checker, SkipsWhatAConstantConditionRulesOut) {
  EXPECT_THAT(irOf(inBody("width = 8\n"
                          "for j in range(n):\n"
                          "  if has(bias): width = nonsense(bias)\n"
                          "  elif False and nonsense: pass\n"
                          "  store(y[arange(width)], t if True else nonsense)\n"
                          "return\n"
                          "nonsense")),
              HasSubstr("kiln.store"));
}

TEST(Checker, KeepsARunTimeAssertOnlyForACheckedRun) {
  std::string source = inBody("assert n > 0, 'positive'");
  EXPECT_THAT(irOf(source), Not(HasSubstr("kiln.assert")));
  EXPECT_THAT(irOf(source, {{}, {}, {}, /*check=*/true}), HasSubstr("positive: 'n > 0' is false"));
}

TEST(Checker, TakesTimeInProportionToLength) {
  for (const char *piece : {"t = t * f32(#) + s\n", "v# = t + s\nif c: t = v#\n",
                            "for j in range(n):\n  if c: continue\n  t += 1\n",
                            "if n == #: return\nstore(y[i], t)\n"}) {
    auto seconds = [&](size_t count) {
      std::string source = inBody(numbered(piece, count) + "store(y[i], t)");
      std::clock_t start = std::clock();
      irOf(source);
      return static_cast<double>(std::clock() - start);
    };
    EXPECT_LT(seconds(2000), 30 * seconds(200)) << piece;
  }
  EXPECT_THAT(irOf(inBody("store(y[0], s" + repeat(" + s", 20000) + ")")), HasSubstr("kiln.store"));
}

} // namespace
} // namespace kiln::frontend::test
