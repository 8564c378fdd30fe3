#include "runtime/device/cpu/LinkedObject.h"

#include "runtime/device/cpu/Checker.h"
#include "runtime/device/cpu/SpecialFunctions.h"
#include "runtime/device/cpu/Worker.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"

#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstring>

using namespace llvm;

namespace kiln::runtime::cpu {
namespace {

namespace host = support::host;

void print(const char *format, ...) {
  va_list values;
  va_start(values, format);
  std::vprintf(format, values);
  va_end(values);
  std::fflush(stdout);
}

/// All that host code may call.
orc::SymbolMap imports(orc::ExecutionSession &session) {
  orc::SymbolMap symbols;
  const auto give = [&]<typename Signature>(host::Import<Signature> import,
                                            std::type_identity_t<Signature> *function) {
    symbols[session.intern(import.name)] = {orc::ExecutorAddr::fromPtr(function),
                                            JITSymbolFlags::Exported | JITSymbolFlags::Callable};
  };
  give(host::kAllocate, Worker::allocateFrame);
  give(host::kPoll, Worker::poll);
  give(host::kPrint, print);
  give(host::kExp2, approximateExp2);
  give(host::kLog2, approximateLog2);
  give(host::kReciprocal, approximateReciprocal);
  give(host::kCheckAccess, Checker::onAccess);
  give(host::kCheckNote, Checker::onNote);
  give(host::kCheckAssert, Checker::onAssert);

  // LLVM calls these where the processor lacks the instruction. Each is exact.
  using Single = host::Import<float(float)>;
  using Double = host::Import<double(double)>;
  give(Single{"floorf"}, ::floorf);
  give(Double{"floor"}, ::floor);
  give(Single{"ceilf"}, ::ceilf);
  give(Double{"ceil"}, ::ceil);
  give(Single{"truncf"}, ::truncf);
  give(Double{"trunc"}, ::trunc);
  give(Single{"rintf"}, ::rintf);
  give(Double{"rint"}, ::rint);
  give(host::Import<float(float, float, float)>{"fmaf"}, ::fmaf);
  give(host::Import<double(double, double, double)>{"fma"}, ::fma);
  return symbols;
}

} // namespace

LinkedObject::LinkedObject() = default;

LinkedObject::~LinkedObject() {
  if (session)
    consumeError(session->endSession());
}

Error LinkedObject::link(StringRef object) {
  const auto refuse = [&](Error error) {
    return createStringError("cannot load code for the CPU: " + problems +
                             toString(std::move(error)));
  };
  auto process = orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process)
    return refuse(process.takeError());
  session = std::make_unique<orc::ExecutionSession>(std::move(*process));
  session->setErrorReporter([this](Error error) { problems += toString(std::move(error)) + "; "; });
  linker = std::make_unique<orc::ObjectLinkingLayer>(*session);

  orc::JITDylib &library = session->createBareJITDylib("kernel");
  cantFail(library.define(orc::absoluteSymbols(imports(*session))));
  if (Error error = linker->add(library, MemoryBuffer::getMemBufferCopy(object)))
    return refuse(std::move(error));
  auto symbol = session->lookup({&library}, host::kKernelSymbol);
  if (!symbol)
    return refuse(symbol.takeError());
  exported = symbol->getAddress().toPtr<const host::Kernel *>();
  return Error::success();
}

} // namespace kiln::runtime::cpu
