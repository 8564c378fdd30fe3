#include "tools/kiln-quantize/Exclusions.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

#include <set>

namespace kiln::quantize {
namespace {

/// The paths of the modules that are quantised.
class PackedModules {
public:
  explicit PackedModules(const Plan &plan) {
    for (const auto &[name, fused] : plan.quantized) {
      const StringRef module = parentOf(name);
      modules.push_back(module);
      leaves.insert(leafOf(module));
      const Components components = componentsOf(module);
      for (auto [last, component] : llvm::enumerate(components)) {
        const StringRef ancestor = pathThrough(module, component);
        ancestors.insert(ancestor);
        for (StringRef first : llvm::ArrayRef(components).take_front(last + 1))
          runs.insert(ancestor.substr(first.begin() - ancestor.begin()));
      }
    }
  }

  bool hasAnyIn(StringRef subtree) const { return ancestors.contains(subtree); }
  bool hasLeaf(StringRef leaf) const { return leaves.contains(leaf); }
  /// Whether any path holds these whole components, in a row.
  bool hasRun(StringRef components) const { return runs.contains(components); }
  bool hasText(StringRef text) const {
    return llvm::any_of(modules, [&](StringRef module) { return module.contains(text); });
  }

  /// The largest subtree around `module` that has none.
  StringRef keptSubtreeOf(StringRef module) const {
    for (StringRef component : componentsOf(module))
      if (!hasAnyIn(pathThrough(module, component)))
        return pathThrough(module, component);
    return module;
  }

private:
  std::vector<StringRef> modules;
  llvm::StringSet<> ancestors, leaves, runs;
};

std::set<StringRef> keptModules(const Plan &plan, const PackedModules &packed) {
  std::set<StringRef> modules;
  for (const auto &[name, role] : plan.kept)
    if ((name.ends_with(".weight") || role == Role::StackedExperts) && !parentOf(name).empty() &&
        !packed.hasAnyIn(parentOf(name)))
      modules.insert(parentOf(name));
  if (!packed.hasLeaf("lm_head"))
    modules.insert("lm_head");
  return modules;
}

/// The shortest end of a kept subtree's path that tells it from every quantised module. The ends
/// of paths are what loaders' renaming leaves alone. Empty if there is none.
StringRef tellingEndOf(StringRef subtree, const PackedModules &packed) {
  const Components components = componentsOf(subtree);
  for (StringRef first : llvm::reverse(components)) {
    const StringRef end = subtree.substr(first.begin() - subtree.begin());
    if (!isNumber(first) && !packed.hasRun(end))
      return end;
  }
  return "";
}

} // namespace

std::vector<std::string> listExcludedModules(const Plan &plan) {
  const PackedModules packed(plan);
  std::set<std::string> entries;
  for (StringRef module : keptModules(plan, packed)) {
    const StringRef subtree = packed.keptSubtreeOf(module);
    if (subtree != module)
      entries.insert((subtree + ".*").str());
    // vLLM excludes whatever holds an entry as text: "output" would take "layers.0.output.dense".
    // As a wildcard, "outpu[t]" matches itself alone.
    const bool isInAnother = expertsOf(module).empty() && packed.hasText(module);
    entries.insert(isInAnother ? (module.drop_back() + "[" + module.take_back() + "]").str()
                               : module.str());
  }
  return {entries.begin(), entries.end()};
}

std::vector<std::string> listIgnoredModules(const Plan &plan) {
  const PackedModules packed(plan);
  std::set<std::string> names, patterns;
  for (StringRef module : keptModules(plan, packed)) {
    names.insert(module.str());
    const StringRef subtree = packed.keptSubtreeOf(module);
    const StringRef end = tellingEndOf(subtree, packed);
    patterns.insert(end.empty() ? "re:" + llvm::Regex::escape(subtree) + "(\\.|$)"
                                : "re:(.*\\.)?" + llvm::Regex::escape(end) + "(\\.|$)");
  }

  auto heads =
      llvm::make_filter_range(headNames(), [&](StringRef head) { return !packed.hasLeaf(head); });
  patterns.insert("re:(.*\\.)?(" + llvm::join(heads, "|") + ")$");
  const auto roles = llvm::make_second_range(plan.kept);
  if (llvm::is_contained(roles, Role::Router))
    patterns.insert("re:.*router");
  if (llvm::is_contained(roles, Role::Tower))
    patterns.insert("re:.*(" + llvm::join(towerWords(), "|") + ")");

  std::vector<std::string> entries(names.begin(), names.end());
  llvm::append_range(entries, patterns);
  return entries;
}

} // namespace kiln::quantize
