// A scratch folder, and the means to spell files byte by byte.
#pragma once

#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/HostTensor.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace kiln::tensorfile {

class FileTest : public testing::Test {
protected:
  void SetUp() override { ASSERT_TRUE(mkdtemp(folder.data())); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string pathOf(const std::string &name) const { return folder + "/" + name; }

  std::string save(const std::string &name, const std::string &bytes) const {
    std::ofstream(pathOf(name), std::ios::binary) << bytes;
    return pathOf(name);
  }

  std::string folder = testing::TempDir() + "kiln-100%-XXXXXX";
};

template <typename T>
std::string bytesOf(std::initializer_list<T> values) {
  return {reinterpret_cast<const char *>(values.begin()), values.size() * sizeof(T)};
}

inline std::string bytesOf(const HostTensor &tensor) {
  return {reinterpret_cast<const char *>(tensor.bytes().data()), tensor.bytes().size()};
}

/// The message of the `FileError` that `action` throws.
template <typename Action>
std::string errorOf(Action action) {
  try {
    action();
  } catch (const FileError &error) {
    return error.what();
  }
  return "no error";
}

} // namespace kiln::tensorfile
