// `kiln compile`.
#include "tools/kiln/Commands.h"
#include "tools/kiln/KernelSource.h"
#include "tools/tensorfile/OutputFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace kiln::tool {
namespace {

Emit stageOf(const CommandLine &line) {
  constexpr std::pair<const char *, Emit> kStages[] = {
      {"ir", Emit::Ir},     {"layout", Emit::Layout}, {"thread", Emit::Thread},
      {"llvm", Emit::Llvm}, {"ptx", Emit::Ptx},       {"cubin", Emit::Cubin}};
  const std::string wanted = line.text(kEmit).value_or("ptx");
  std::vector<std::string> known;
  for (const auto &[name, stage] : kStages)
    if (known.emplace_back(name) == wanted)
      return stage;
  throw UsageError("--emit has no stage " + quote(wanted) + hintFor(wanted, known, "stages"));
}

/// The comment that opens each stage, and says what the code assumes.
llvm::StringRef commentOf(llvm::StringRef code) { return code.split("\n\n").first; }

void printWarnings(llvm::StringRef comment) {
  for (llvm::StringRef line : llvm::split(comment, '\n'))
    if (llvm::StringRef text = line.ltrim("/; "); text.consume_front("Warning: "))
      llvm::errs() << "kiln: warning: " << text << "\n";
}

} // namespace

ExitStatus compile(const CommandLine &line) {
  const Emit stage = stageOf(line);
  const std::string path = line.text(kOutput).value_or("-");
  if (stage == Emit::Cubin && path == "-" && llvm::outs().is_displayed())
    throw UsageError("a cubin is not text; name a file for it with -o FILE");

  const ChosenKernel chosen = ChosenKernel::from(line, ChosenKernel::Extents::CompiledIn);
  const std::string code = chosen.compile(line, stage);
  if (stage == Emit::Cubin) {
    // It can hold no comment, so that goes to standard error.
    const std::string ptx = chosen.compile(line, Emit::Ptx);
    llvm::errs() << commentOf(ptx).split("\n// Warning: ").first << "\n";
    printWarnings(commentOf(ptx));
  } else {
    printWarnings(commentOf(code));
  }
  if (path == "-") {
    llvm::outs() << code;
    return kSuccess;
  }
  tensorfile::OutputFile file(path);
  file.writeAt(0, std::as_bytes(std::span(code)));
  file.commit();
  return kSuccess;
}

} // namespace kiln::tool
