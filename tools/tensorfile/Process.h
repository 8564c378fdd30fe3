// What the `main` of a program that reads and writes these files does first and last.
#pragma once

#include <system_error>

namespace kiln::tensorfile {

/// Call it before any file is opened. `program` opens an error message. From then on:
/// - no file takes the place of a standard descriptor that was closed;
/// - a write past the limit on a file's size fails like any other;
/// - inputs are watched (Inputs.h), and SIGBUS from one becomes a message and status 1.
void prepareProcess(const char *program);

/// Flushes standard output, and gives the error if any write to it has failed. What standard error
/// could not take is dropped, as there is nowhere to say so.
std::error_code finishPrinting();

} // namespace kiln::tensorfile
