#include "kernels_dsl/frontend/check/Scope.h"

namespace kiln::frontend {

Scope::Scope() : entries{{Role::Flag, Value(true)}, {Role::Flag, Value(true)}, {Role::Result}} {}

Slot Scope::add(Role role) {
  entries.push_back({role});
  return entries.size() - 1;
}

Slot Scope::slotOf(llvm::StringRef name) {
  auto [entry, isNew] = byName.try_emplace(name);
  if (isNew)
    entry->second = add(Role::Variable);
  return entry->second;
}

std::optional<Slot> Scope::find(llvm::StringRef name) const {
  auto entry = byName.find(name);
  return entry == byName.end() ? std::nullopt : std::optional(entry->second);
}

llvm::SmallVector<llvm::StringRef> Scope::names() const {
  llvm::SmallVector<llvm::StringRef> names;
  for (auto [name, slot] : byName)
    if (entries[slot].binding.isBound())
      names.push_back(name);
  return names;
}

void Scope::set(Slot slot, Binding binding) {
  if (tentative > 0)
    undo.emplace_back(slot, std::move(entries[slot].binding));
  entries[slot].binding = std::move(binding);
}

std::optional<bool> Scope::known(Slot flag) const {
  const bool *truth = entries[flag].binding.value.as<bool>();
  return truth ? std::optional(*truth) : std::nullopt;
}

llvm::Expected<Changes> Scope::tentatively(llvm::function_ref<llvm::Error()> body) {
  size_t mark = undo.size();
  ++tentative;
  llvm::Error error = body();
  --tentative;

  Changes changes;
  for (auto &[slot, earlier] : llvm::drop_begin(undo, mark))
    if (auto [change, isFirst] = changes.try_emplace(slot); isFirst)
      change->second = std::exchange(entries[slot].binding, std::move(earlier));
  undo.resize(mark);
  if (error)
    return error;
  return changes;
}

} // namespace kiln::frontend
