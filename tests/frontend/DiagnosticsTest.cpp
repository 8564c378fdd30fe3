// The text and the place of every error. The last test fails if a diagnostic has no case.

#include "tests/frontend/Refusals.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/thread.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <ctime>

namespace kiln::frontend::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

std::string firstLine(llvm::StringRef text) { return text.split('\n').first.str(); }

/// The error's first line, with no place before it.
std::string messageOf(llvm::StringRef error) {
  error = error.split('\n').first;
  return (error.contains("error: ") ? error.split("error: ").second : error).str();
}

void expectRefused(const Refusal &refusal) {
  SCOPED_TRACE(refusal.source.substr(0, 400));
  auto [before, after] = llvm::StringRef(refusal.source).split('$');
  std::string error = compileSource(before.str() + after.str(), refusal.given).error;
  if (before.size() == refusal.source.size()) {
    EXPECT_EQ(messageOf(error), refusal.message);
    return;
  }
  size_t column = before.size() - (before.rfind('\n') + 1) + 1;
  EXPECT_EQ(firstLine(error), "k.kiln:" + std::to_string(before.count('\n') + 1) + ":" +
                                  std::to_string(column) + ": error: " + refusal.message);
}

/// Errors that take files, or calls of their own: each as it came, and as it should be.
std::vector<std::pair<std::string, std::string>> otherRefusals() {
  Folder folder;
  auto fromFile = [&](llvm::StringRef text) {
    return compileModule(Module::fromFile(folder.write("main.kiln", text))).error;
  };
  folder.write("util.kiln",
               "def _hidden(): pass\ndef scale(): pass\nrecord _Own(a)\nrecord R(a)\n");
  folder.write("back.kiln", "import main\n");
  for (int i = 0; i < 120; ++i)
    folder.write("m" + std::to_string(i) + ".kiln", "import m" + std::to_string(i + 1));
  auto module = llvm::cantFail(Module::fromSource("kernel k(const N: i64): grid(N)", "k.kiln"));
  std::string modules = llvm::join(Module::libraryNames(), ", ");

  return {
      {compileModule(Module::fromFile(folder.path + "/none.kiln")).error,
       "cannot read the file: No such file or directory"},
      {compileModule(Module::fromFile(folder.path)).error, "cannot read the file: Is a directory"},
      {fromFile("\xFF\xFE"
                "a"),
       "the file is marked as UTF-16, but is not valid UTF-16; save it as UTF-8"},
      {fromFile({"k\0e\0", 4}), "the file holds null bytes, so it is binary, UTF-32, or UTF-16 "
                                "with no byte-order mark; save it as UTF-8"},
      {fromFile("import none"), "there is no file '" + folder.path + "/none.kiln' to import"},
      {fromFile("import kiln.none"), "the library has no module 'none'; it has " + modules},
      {fromFile("import kiln._rows"), "the library has no module '_rows'; it has " + modules},
      {fromFile("import back"), "the imports form a cycle: main imports back imports main"},
      {fromFile("import m0"), "imports nest more than 100 deep"},
      {fromFile(inBody("util._hidden()", "import util")),
       "'_hidden' is private to 'util', as it starts with '_'"},
      {fromFile(inBody("util._Own(1)", "import util")),
       "'_Own' is private to 'util', as it starts with '_'"},
      {fromFile(inBody("r = R(s)\nif c: r = util.R(s)\nprint(r)", "import util\nrecord R(a)")),
       "'r' is a record R(a scalar f32) on one path through the run-time branch on line 4, and a "
       "record R(a scalar f32) on the other; these are different records, so make both the same "
       "one"},
      {fromFile(inBody("util.scael()", "import util")),
       "'util' has no member 'scael'; did you mean 'scale'?"},
      {llvm::toString(module->findKernel("j").takeError()), "k.kiln has no kernel 'j'; it has k"},
      {llvm::toString(module->kernels()[0].complete({}, {}).takeError()),
       "the constant 'N' of 'k' has no default, and was given no value"},
  };
}

/// Whether `message` is `text` with something in place of each `{n}`.
bool isInstance(llvm::StringRef message, llvm::StringRef text) {
  auto [fixed, rest] = text.split('{');
  if (!message.consume_front(fixed))
    return false;
  if (rest.empty())
    return message.empty();
  for (size_t skipped = 0; skipped <= message.size(); ++skipped)
    if (isInstance(message.substr(skipped), rest.substr(2)))
      return true;
  return false;
}

TEST(Diagnostics, OfSyntax) { llvm::for_each(syntaxRefusals(), expectRefused); }

TEST(Diagnostics, OfSignaturesAndHeaders) { llvm::for_each(signatureRefusals(), expectRefused); }

TEST(Diagnostics, OfBodies) { llvm::for_each(bodyRefusals(), expectRefused); }

TEST(Diagnostics, OfRecords) { llvm::for_each(recordRefusals(), expectRefused); }

TEST(Diagnostics, OfFilesAndRequests) {
  for (const auto &[error, expected] : otherRefusals())
    EXPECT_EQ(messageOf(error), expected);
}

TEST(Diagnostics, OfLimitsComeWithinASecondOnASmallStackInFourGiB) {
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &original), 0);
  rlimit capped{std::min(original.rlim_cur, rlim_t{4} << 30), original.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &capped), 0);
  for (const Refusal &refusal : limitRefusals()) {
    // Processor time, which a busy machine does not stretch.
    std::clock_t start = std::clock();
    llvm::thread(std::optional<unsigned>(1 << 20), [&] { expectRefused(refusal); }).join();
    EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC) << refusal.source.substr(0, 400);
  }
  ASSERT_EQ(setrlimit(RLIMIT_AS, &original), 0);
}

TEST(Diagnostics, ShowTheLineACaretAndTheChainOfCalls) {
  EXPECT_EQ(compileSource("def inner(v):\n"
                          "\treturn '\u00E9' if False else v + missing\n"
                          "def outer(v): return inner(v)\n"
                          "kernel k():\n"
                          "  grid(1); outer(2)\n")
                .error,
            "k.kiln:2:31: error: unknown name 'missing'\n"
            " return '\u00E9' if False else v + missing\n"
            "                              ^~~~~~~\n"
            "k.kiln:3:22: note: in 'inner', called here\n"
            "def outer(v): return inner(v)\n"
            "                     ^~~~~~~~\n"
            "k.kiln:5:12: note: in 'outer', called here\n"
            "  grid(1); outer(2)\n"
            "           ^~~~~~~~");
}

TEST(Diagnostics, ShowOnlyAPartOfALongLine) {
  std::string error =
      compileSource(inBody("a = " + repeat("1 + ", 5000) + "zebra" + repeat(" + 1", 5000))).error;
  EXPECT_LT(error.size(), 500U);
  EXPECT_THAT(error, HasSubstr("1 + zebra + 1"));
  EXPECT_THAT(error, EndsWith("\n" + repeat(" ", 123) + "^~~~~"));
}

TEST(Diagnostics, EachHasACase) {
  std::vector<std::string> messages;
  for (auto *table :
       {syntaxRefusals, signatureRefusals, bodyRefusals, recordRefusals, limitRefusals})
    for (const Refusal &refusal : table())
      messages.push_back(refusal.message);
  llvm::append_range(messages, llvm::make_second_range(otherRefusals()));

  const std::pair<const char *, const char *> diagnostics[] = {
#define KILN_DIAGNOSTIC(name, text) {#name, text},
#include "kernels_dsl/frontend/source/Diagnostics.def"
  };
  for (auto diagnostic : diagnostics) {
    auto shows = [&](const std::string &message) { return isInstance(message, diagnostic.second); };
    EXPECT_TRUE(llvm::any_of(messages, shows)) << diagnostic.first << " has no test";
  }
}

} // namespace
} // namespace kiln::frontend::test
