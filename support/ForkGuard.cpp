#include "support/ForkGuard.h"

#include <pthread.h>

namespace kiln::support {
namespace {

// It prefers the writer, so that a stream of guards cannot hold off a fork for ever.
const pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
thread_local unsigned depth = 0;

void (*lockMore)() = [] {};
void (*unlockMore)() = [] {};

[[gnu::constructor]] void watchForks() {
  pthread_atfork(
      [] {
        pthread_rwlock_wrlock(&gate);
        lockMore();
      },
      [] {
        unlockMore();
        pthread_rwlock_unlock(&gate);
      },
      [] {
        unlockMore();
        gate = kOpenGate; // The child's thread has a new id, and so cannot unlock it.
      });
}

} // namespace

ForkGuard::ForkGuard() {
  if (depth++ == 0)
    pthread_rwlock_rdlock(&gate);
}

ForkGuard::~ForkGuard() {
  if (--depth == 0)
    pthread_rwlock_unlock(&gate);
}

void ForkGuard::alsoHold(void (*lock)(), void (*unlock)()) {
  ForkGuard guard;
  lockMore = lock;
  unlockMore = unlock;
}

} // namespace kiln::support
