// A bundle that is not as it was written is refused, with the cause.
#include "tests/bundle/Exercise.h"

#include "llvm/Support/MemoryBuffer.h"

#include <gmock/gmock.h>

namespace kiln::runtime::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

/// The manual's offsets.
constexpr size_t kVersion = 8, kSectionCount = 28, kTable = 40;

class Damage : public ::testing::Test {
protected:
  static std::string faultOf(const std::string &bytes) {
    return llvm::toString(exercise(bytes).takeError());
  }

  std::string faultWith(size_t offset, char byte, bool isSealed = false) const {
    std::string changed = whole;
    changed[offset] = byte;
    if (isSealed)
      BundleFile::seal(changed);
    return faultOf(changed);
  }

  /// As if a faulty Kiln had written `to` for `from` in each section.
  std::string faultWith(const std::string &from, const std::string &to) const {
    std::vector<std::string> sections = data;
    for (std::string &section : sections)
      if (const size_t at = section.find(from); at != std::string::npos)
        section.replace(at, from.size(), to);
    EXPECT_NE(sections, data) << from;
    return faultOf(llvm::cantFail(BundleFile::pack(sections)));
  }

  std::string whole = (*llvm::MemoryBuffer::getFile(RELEASED_BUNDLE))->getBuffer().str();
  std::vector<std::string> data =
      sectionsOfData(llvm::cantFail(BundleFile::open({whole, nullptr}, "")));
};

TEST_F(Damage, AWholeBundleLaunches) {
  EXPECT_GT(llvm::cantFail(exercise(whole)), 0U);
  EXPECT_EQ(faultOf(llvm::cantFail(BundleFile::pack(data))), "");
}

TEST_F(Damage, AChangeToAnyByteIsFound) {
  for (size_t offset = 0; offset < whole.size(); offset += offset < 64 ? 1 : 4999)
    EXPECT_THAT(faultWith(offset, static_cast<char>(whole[offset] ^ 0x10)),
                StartsWith("<bundle>: error: "))
        << offset;
  EXPECT_EQ(faultWith(whole.size() - 1, static_cast<char>(~whole.back())),
            "<bundle>: error: the bundle is damaged: its checksum does not match its contents");
}

TEST_F(Damage, AWrongLengthIsNamed) {
  EXPECT_THAT(faultOf(""), HasSubstr("it has only 0 bytes"));
  EXPECT_THAT(faultOf(whole.substr(0, 39)), HasSubstr("it has only 39 bytes"));
  EXPECT_THAT(faultOf(whole.substr(0, 1000)),
              HasSubstr("it has 1000 bytes, but its header says " + std::to_string(whole.size())));
  EXPECT_THAT(faultOf(whole + "\n"), HasSubstr("but its header says"));
}

TEST_F(Damage, ALaterVersionIsNamed) {
  EXPECT_THAT(faultWith(kVersion, 2),
              AllOf(HasSubstr("has format version 2"), HasSubstr("reads up to version 1")));
  EXPECT_THAT(faultWith(kVersion, 0), HasSubstr("its format version is 0"));
}

TEST_F(Damage, AnotherKindOfFileIsNamed) {
  EXPECT_THAT(faultOf("kernel k():\n"), HasSubstr("this is not a bundle"));
  auto faultOfFile = [](const std::string &path) {
    return llvm::toString(BundleFile::read(path).takeError());
  };
  EXPECT_THAT(faultOfFile("/proc/self/exe"), HasSubstr("this is not a bundle"));
  EXPECT_THAT(faultOfFile("/dev/zero"), HasSubstr("it is not a regular file"));
  EXPECT_THAT(faultOfFile("/"), HasSubstr("it is not a regular file"));
  EXPECT_THAT(faultOfFile(whole), HasSubstr("the path is a bundle's contents"));
  EXPECT_EQ(faultOfFile("absent.kilnb"),
            "absent.kilnb: error: cannot read the bundle: No such file or directory");
}

TEST_F(Damage, AWrongTableIsFoundUnderARightChecksum) {
  EXPECT_THAT(faultWith(kSectionCount + 3, 0x7f, true), HasSubstr("do not add up"));
  EXPECT_THAT(faultWith(kTable + 2, 1, true), HasSubstr("do not add up"));
  EXPECT_THAT(faultWith(kTable + 7, 0x7f, true), HasSubstr("section 0 claims"));
  EXPECT_THAT(faultWith(kTable + 6, 1, true), HasSubstr("section 0 has"));
  EXPECT_THAT(faultWith(kTable + 4, 1, true), HasSubstr("cannot unpack section 0"));
  EXPECT_THAT(faultOf(llvm::cantFail(BundleFile::pack({}))), HasSubstr("it has no section 0"));
}

TEST_F(Damage, PartsThatDisagreeAreFoundUnderARightChecksum) {
  const std::array<const char *, 3> cases[] = {
      {R"("producer")", R"("maker")", "missing value at (root).producer"},
      {R"(["centre",)", R"(["middle",)", "the kernel is not 'middle'"},
      {R"("extents":["M","W"])", R"("extents":["M","M"])", "has a name twice"},
      {R"("extents":["M","W"])", R"("extents":["M"])", "'x' does not agree with the signature"},
      {R"("type_parameter":"T")", R"("type_parameter":"U")",
       "'x' does not agree with the signature"},
      {R"("inplace":[])", R"("inplace":[[0,9]])", "'inplace' names a parameter"},
      {R"("types":{"T":"f32"})", R"("types":{})", "'T' has none of its choices"},
      {R"("names":["W"],"result")", R"("names":["M"],"result")", "are not its own"},
      {R"("assumptions":[)", R"("assumptions":[["equals",1],)", "one assumption for each argument"},
      {R"(["address","x",)", R"(["address","z",)", "arguments are not its kernel's"},
      {R"("slots":1,"threads")", R"("slots":0,"threads")", "no GPU could launch"},
      {R"("max_cluster":8)", R"("max_cluster":0)", "no GPU could launch"},
      {R"("tensor":"a")", R"("tensor":"z")", "the map of 'z'"}};
  for (const auto &[from, to, fault] : cases)
    EXPECT_THAT(faultWith(from, to),
                AllOf(HasSubstr("the bundle is damaged: in section"), HasSubstr(fault)));
  EXPECT_THAT(faultWith("[", std::string(1 << 20, '[')), HasSubstr("nests too deeply"));
}

} // namespace
} // namespace kiln::runtime::test
