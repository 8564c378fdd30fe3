// A process may exit while another of its threads is compiling, so the library's statics, LLVM's
// among them, are never destroyed. The linker sends the registration of each destructor here.

// NOLINTNEXTLINE(bugprone-reserved-identifier): `--wrap` fixes the name.
extern "C" int __wrap___cxa_atexit(void (* /*destroy*/)(void *), void * /*object*/,
                                   void * /*library*/) {
  return 0;
}
