// What a bundle holds, as the JSON in its sections. Each level is read only when it is wanted:
//
//   BundleIndex          section 0            the kernels' names
//   BundledKernel        one for a kernel     its choices, and what each variant assumes
//   VariantInterface     one for a variant    how to launch it; its PTX and its cubin lie beside it
#pragma once

#include "runtime/interface/BundleFile.h"
#include "runtime/interface/KernelInterface.h"
#include "support/Machine.h"

#include <utility>

namespace kiln::runtime {

/// The number of a section.
using SectionId = unsigned;

struct BundledVariant {
  /// One for each of `support::argumentsOf`.
  std::vector<support::Assumption> assumptions;
  support::InstructionSet isa;
  unsigned sharedBytes = 0; ///< The least that a GPU must allow a block.
  /// The count of SMs that it keeps busy, or 0 if it suits any. It is right on every count.
  unsigned smCount = 0;
  SectionId interface = 0;
  SectionId ptx = 0;
  std::optional<SectionId> cubin = {};
  std::optional<unsigned> registers = {}; ///< Of each thread, in the cubin.
};

/// The variants of one complete specialisation.
struct BundledProgram {
  support::Specialization specialization;
  std::vector<BundledVariant> variants = {};
};

/// One choice of all that a call settles without its extents. Its programs differ in the constants
/// whose defaults read an extent, which `formulas.chosen` leaves out.
struct BundledChoice {
  support::Formulas formulas;
  /// The value of each constant of the kernel's file, replaced or not.
  support::Specialization fileConstants;
  std::vector<BundledProgram> programs = {};
};

struct BundledKernel {
  KernelInterface interface;
  std::vector<BundledChoice> choices = {};

  /// Null if there is none.
  const BundledProgram *findProgram(const support::Specialization &specialization) const;
  BundledProgram *findProgram(const support::Specialization &specialization) {
    return const_cast<BundledProgram *>(std::as_const(*this).findProgram(specialization));
  }
};

struct BundleIndex {
  struct Entry {
    std::string name;
    SectionId section = 0;
  };

  std::string producer; ///< The version of Kiln.
  std::vector<std::string> targets;
  support::Schedule schedule;
  std::vector<Entry> kernels = {};
};

llvm::json::Value toJSON(const BundleIndex &index);
llvm::json::Value toJSON(const BundledKernel &kernel);

// These refuse whatever would lead a launch astray on the host. The code itself is trusted.

llvm::Expected<BundleIndex> readIndex(const BundleFile &file);
llvm::Expected<BundledKernel> readKernel(const BundleFile &file, const BundleIndex::Entry &entry);
llvm::Expected<VariantInterface> readVariant(const BundleFile &file,
                                             const support::Signature &signature,
                                             const BundledProgram &program,
                                             const BundledVariant &variant);

} // namespace kiln::runtime
