#include "support/Target.h"

namespace kiln::support {

llvm::Expected<Target> Target::parse(llvm::StringRef name) {
  if (name == "cpu")
    return cpu();
  std::string known;
  for (const Machine &machine : Machine::all()) {
    if (machine.isa.isSpecific)
      continue;
    if (machine.isa.name() == name)
      return gpu(machine);
    known += machine.isa.name() + ", ";
  }
  return llvm::createStringError("there is no target '" + name + "'; the targets are " + known +
                                 "and cpu");
}

} // namespace kiln::support
