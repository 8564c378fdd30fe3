#include "runtime/bundle/BundleModule.h"

#include "runtime/bundle/Facts.h"
#include "runtime/interface/Failure.h"
#include "support/ForkGuard.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <set>

namespace kiln::runtime {
namespace {

namespace json = llvm::json;

json::Object describeProgram(const KernelInterface &kernel, const BundledProgram &program) {
  std::set<std::string> ptx, cubins;
  for (const BundledVariant &variant : program.variants) {
    ptx.insert(variant.isa.name());
    if (variant.cubin)
      cubins.insert(variant.isa.name());
  }
  return json::Object{{"choice", describe(factsOf(kernel, program.specialization))},
                      {"variants", program.variants.size()},
                      {"ptx", json::Array(ptx)},
                      {"cubins", json::Array(cubins)}};
}

} // namespace

BundleModule::BundleModule(BundleFile opened, BundleIndex contents, bool hasPath)
    : file(std::make_shared<const BundleFile>(std::move(opened))), index(std::move(contents)),
      hasPath(hasPath), sources(index.kernels.size()) {}

llvm::Expected<std::unique_ptr<BundleModule>> BundleModule::open(llvm::Expected<BundleFile> file,
                                                                 bool hasPath) {
  if (!file)
    return file.takeError();
  BundleIndex index = KILN_TRY(readIndex(*file));
  return std::unique_ptr<BundleModule>(
      new BundleModule(std::move(*file), std::move(index), hasPath));
}

llvm::Expected<std::unique_ptr<BundleModule>> BundleModule::fromFile(const std::string &path) {
  return open(BundleFile::read(path), /*hasPath=*/true);
}

llvm::Expected<std::unique_ptr<BundleModule>> BundleModule::fromBytes(llvm::StringRef bytes) {
  return open(BundleFile::open(KeptBytes::of(bytes), "<bundle>"), /*hasPath=*/false);
}

const char *BundleModule::filePath(size_t position) const {
  return hasPath && position == 0 ? file->name().c_str() : nullptr;
}

const char *BundleModule::kernelName(size_t position) const {
  return position < index.kernels.size() ? index.kernels[position].name.c_str() : nullptr;
}

llvm::Expected<size_t> BundleModule::findKernel(llvm::StringRef name) const {
  std::vector<llvm::StringRef> names;
  for (auto [position, entry] : llvm::enumerate(index.kernels)) {
    if (entry.name == name || (name.empty() && index.kernels.size() == 1))
      return position;
    names.emplace_back(entry.name);
  }
  const std::string fault =
      name.empty() ? " has several kernels, so name one" : " has no kernel '" + name.str() + "'";
  return refuse(file->name() + fault + "; it has " + llvm::join(names, ", "));
}

llvm::Expected<std::shared_ptr<const BundleSource>> BundleModule::sourceAt(size_t position) const {
  support::ForkGuard guard;
  std::lock_guard lock(mutex);
  if (!sources[position])
    sources[position] = std::make_shared<const BundleSource>(
        file, KILN_TRY(readKernel(*file, index.kernels[position])));
  return sources[position];
}

llvm::Expected<std::shared_ptr<const VariantSource>>
BundleModule::variantsOf(llvm::StringRef name, const support::Schedule &schedule) const {
  const size_t position = KILN_TRY(findKernel(name));
  if (schedule.orElse(index.schedule) != index.schedule) {
    const std::string own = index.schedule.text();
    return refuse(
        llvm::formatv("the schedule '{0}' needs the compiler, since {1} was made with {2}",
                      schedule.text(), file->name(), own.empty() ? "none" : "'" + own + "'"));
  }
  return sourceAt(position);
}

llvm::Expected<std::string> BundleModule::describe() const {
  json::Object kernels;
  for (auto [position, entry] : llvm::enumerate(index.kernels)) {
    const BundledKernel &kernel = KILN_TRY(sourceAt(position))->contents();
    json::Array programs;
    for (const BundledChoice &choice : kernel.choices)
      for (const BundledProgram &program : choice.programs)
        programs.push_back(describeProgram(kernel.interface, program));
    kernels[entry.name] = std::move(programs);
  }
  return llvm::formatv("{0}", json::Value(json::Object{{"producer", index.producer},
                                                       {"targets", index.targets},
                                                       {"schedule", index.schedule.text()},
                                                       {"kernels", std::move(kernels)}}))
      .str();
}

} // namespace kiln::runtime
