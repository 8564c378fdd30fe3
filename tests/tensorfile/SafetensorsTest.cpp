#include "tests/tensorfile/FileTest.h"
#include "tools/tensorfile/SafetensorsReader.h"
#include "tools/tensorfile/SafetensorsWriter.h"

#include <csignal>
#include <cstring>
#include <sys/resource.h>

namespace kiln::tensorfile {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

std::string fileWith(const std::string &header, const std::string &data) {
  return bytesOf<uint64_t>({header.size()}) + header + data;
}

std::string entry(const std::string &name, const std::string &dtype, const std::string &shape,
                  uint64_t begin, uint64_t end) {
  return '"' + name + R"(":{"data_offsets":[)" + std::to_string(begin) + "," + std::to_string(end) +
         R"(],"dtype":")" + dtype + R"(","shape":)" + shape + "}";
}

HostTensor tensorOf(const TensorType &type, const std::string &bytes) {
  HostTensor tensor(type);
  std::memcpy(tensor.mutableBytes().data(), bytes.data(), bytes.size());
  return tensor;
}

std::string contentsOf(const std::string &path) {
  std::string contents(fs::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(contents.data(), contents.size());
  return contents;
}

class Safetensors : public FileTest {
protected:
  SafetensorsReader open(const std::string &entries, const std::string &data) {
    return SafetensorsReader(save("a.safetensors", fileWith("{" + entries + "}", data)));
  }
  std::string refusal(const std::string &entries, const std::string &data = "") {
    return errorOf([&] { open(entries, data); });
  }
  std::string refusalOfFile(const std::string &name, const std::string &bytes) {
    return errorOf([&] { SafetensorsReader(save(name, bytes)).names(); });
  }
  auto fileCount() const { return std::distance(fs::directory_iterator(folder), {}); }
};

TEST_F(Safetensors, ReadsTensorsAndMetadata) {
  const SafetensorsReader reader =
      open(R"("__metadata__":{"format":"pt"},)" + entry("w", "BF16", "[1,2]", 4, 8) + "," +
               entry("scalar", "F32", "[]", 0, 4) + "," + entry("empty", "F8_E4M3", "[0,3]", 4, 4),
           bytesOf<float>({2.5}) + "abcd");
  EXPECT_THAT(reader.names(), ElementsAre("empty", "scalar", "w"));
  EXPECT_EQ(reader.metadata(), (Metadata{{"format", "pt"}}));
  EXPECT_EQ(reader.typeOf("w"), (TensorType{DType::BF16, {1, 2}}));
  EXPECT_EQ(bytesOf(reader.read("w")), "abcd");
  EXPECT_EQ(bytesOf(reader.read("scalar")), bytesOf<float>({2.5}));
  EXPECT_EQ(reader.read("empty").type(), (TensorType{DType::F8E4M3, {0, 3}}));
  EXPECT_THAT(errorOf([&] { reader.read("v"); }), HasSubstr("it has no tensor 'v'"));
}

TEST_F(Safetensors, MisalignedDataComesBackAligned) {
  std::string data(1 << 16, '\0');
  for (size_t at = 0; at < data.size(); ++at)
    data[at] = static_cast<char>(at % 251);
  for (size_t padding = 0; padding < 8; ++padding) {
    const HostTensor tensor =
        open(entry("x", "F64", "[8192]", 0, data.size()) + std::string(padding, ' '), data)
            .read("x");
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.bytes().data()) % 8, 0U);
    EXPECT_TRUE(bytesOf(tensor) == data);
  }
}

TEST_F(Safetensors, AManyGigabyteFileCostsOnlyTheTensorThatIsRead) {
  constexpr uint64_t kBig = uint64_t{12} << 30;
  const std::string header = "{" + entry("big", "U8", "[12,1073741824]", 0, kBig) + "," +
                             entry("last", "U8", "[4]", kBig, kBig + 4) + "}";
  const std::string path = save("big.safetensors", fileWith(header, ""));
  fs::resize_file(path, fs::file_size(path) + kBig);
  std::ofstream(path, std::ios::app) << "tail";

  const auto readUnderCap = [&] {
    const rlimit cap = {1 << 30, 1 << 30};
    setrlimit(RLIMIT_AS, &cap);
    std::_Exit(bytesOf(SafetensorsReader(path).read("last")) == "tail" ? 0 : 1);
  };
  EXPECT_EXIT(readUnderCap(), testing::ExitedWithCode(0), "");

  EXPECT_EQ(SafetensorsReader(path).read("big").bytes()[kBig - 1], std::byte{0});
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  EXPECT_LT(usage.ru_maxrss, 1 << 20) << "KiB";
}

TEST_F(Safetensors, AForeignTypeFailsOnlyWhenUsed) {
  const SafetensorsReader reader =
      open(entry("odd", "F4", "[2]", 0, 1) + "," + entry("x", "U8", "[1]", 1, 2), "ab");
  EXPECT_EQ(bytesOf(reader.read("x")), "b");
  EXPECT_THAT(errorOf([&] { reader.read("odd"); }), HasSubstr("'odd' has dtype 'F4'"));
}

TEST_F(Safetensors, RefusesHeadersThatDisagreeWithTheData) {
  const std::string first = entry("a", "U8", "[2]", 0, 2) + ",";
  EXPECT_THAT(refusal(entry("x", "F32", "[3]", 0, 8), "12345678"),
              HasSubstr("'x' is F32[3], which takes 12 bytes, but its \"data_offsets\" span 8"));
  EXPECT_THAT(refusal(first + entry("b", "U8", "[2]", 1, 3), "123"), HasSubstr("'b' overlaps"));
  EXPECT_THAT(refusal(first + entry("b", "U8", "[1]", 4, 5), "12345"),
              HasSubstr("2 bytes before tensor 'b' belong to no tensor"));
  EXPECT_THAT(refusal(first + entry("a", "U8", "[1]", 2, 3), "123"), HasSubstr("to no tensor"));
  EXPECT_THAT(refusal(entry("x", "U8", "[1]", 0, 1), "123"), HasSubstr("2 bytes at the end"));
  EXPECT_THAT(refusal(entry("x", "U8", "[1]", 1, 0), "1"), HasSubstr("a start and an end"));
  for (const char *shape : {"[-1]", "[1.5]", "[1e30]", "[9223372036854775808]", "1"})
    EXPECT_THAT(refusal(entry("x", "U8", shape, 0, 1), "1"), HasSubstr("has no \"shape\""))
        << shape;
  EXPECT_THAT(refusal(R"("x":3)"), HasSubstr("'x' has no \"dtype\""));
  EXPECT_THAT(refusal(R"("x":)"), HasSubstr("the header is not valid JSON"));
}

TEST_F(Safetensors, RefusesHugeClaimsWithoutAllocatingThem) {
  EXPECT_THAT(refusal(entry("x", "U8", "[1000000000000]", 0, 1000000000000)),
              HasSubstr("cut off: tensor 'x' takes 1000000000000 bytes, but 0 are left"));
  EXPECT_THAT(refusal(entry("x", "F32", "[4294967296,4294967296]", 0, 0)),
              HasSubstr("2^63 or more"));
  EXPECT_THAT(refusalOfFile("a", bytesOf<uint64_t>({100'000'001}) + "{}"),
              HasSubstr("the limit is 100000000"));
  EXPECT_THAT(refusal("\"x\":" + std::string(1'000'000, '[')), HasSubstr("nests more than"));
  EXPECT_THAT(refusal(std::string(5'000'000, ',')), HasSubstr("more than 4000000 values"));
}

TEST_F(Safetensors, RefusesAFileCutOffAnywhere) {
  const std::string whole = fileWith("{" + entry("x", "U8", "[4]", 0, 4) + "}", "abcd");
  EXPECT_THAT(refusalOfFile("a", ""), HasSubstr("the file is empty"));
  for (size_t size = 1; size < whole.size(); ++size)
    EXPECT_THAT(refusalOfFile("a", whole.substr(0, size)), HasSubstr("is cut off")) << size;
  EXPECT_THAT(refusalOfFile("a", "version https://git-lfs.example/spec/v1\n"),
              HasSubstr("Git LFS"));
}

TEST_F(Safetensors, ReadsShardsThroughTheirIndexOrItsFolder) {
  save("1.safetensors", fileWith("{" + entry("a", "U8", "[1]", 0, 1) + "}", "A"));
  save("2.safetensors", fileWith("{" + entry("b", "U8", "[1]", 0, 1) + "}", "B"));
  const std::string index = save("model.safetensors.index.json",
                                 "\xEF\xBB\xBF{\"metadata\": {\"total_size\": 2},\r\n"
                                 R"("weight_map": {"a": "1.safetensors", "b": "2.safetensors"}})");
  for (const std::string &path : {index, folder}) {
    const SafetensorsReader reader(path);
    EXPECT_EQ(bytesOf(reader.read("a")) + bytesOf(reader.read("b")), "AB");
  }
  const auto refusalOfShard = [&](const std::string &shard) {
    return refusalOfFile("i.json", R"({"weight_map": {"b": ")" + shard + "\"}}");
  };
  EXPECT_THAT(refusalOfShard("1.safetensors"), HasSubstr("'1.safetensors', which lacks it"));
  EXPECT_THAT(refusalOfShard("3.safetensors"), HasSubstr("3.safetensors: cannot open it"));
  EXPECT_THAT(refusalOfShard("../2.safetensors"), HasSubstr("a file of its own folder"));
  EXPECT_THAT(refusalOfFile("config.json", "{}"), HasSubstr("no \"weight_map\""));
}

TEST_F(Safetensors, AFoldersSingleFileWinsOverItsIndex) {
  save("1.safetensors", fileWith("{" + entry("a", "U8", "[3]", 0, 3) + "}", "old"));
  const std::string index =
      save("model.safetensors.index.json", R"({"weight_map": {"a": "1.safetensors"}})");
  fs::create_symlink("blob", pathOf("model.safetensors"));
  EXPECT_EQ(bytesOf(SafetensorsReader(folder).read("a")), "old") << "the link leads nowhere";
  save("blob", fileWith("{" + entry("a", "U8", "[3]", 0, 3) + "}", "new"));
  EXPECT_EQ(bytesOf(SafetensorsReader(folder).read("a")), "new");
  EXPECT_EQ(bytesOf(SafetensorsReader(index).read("a")), "old");
}

TEST_F(Safetensors, SaysWhatAnIndexIsInstead) {
  EXPECT_THAT(refusalOfFile("i.JSON", ""), HasSubstr("the file is empty"));
  EXPECT_THAT(refusalOfFile("i.JSON", "<!DOCTYPE html>"),
              HasSubstr(".json file: it is a web page"));
}

TEST_F(Safetensors, RefusesAFileThatChangedSinceItWasOpened) {
  const SafetensorsReader reader = open(entry("x", "U8", "[4]", 0, 4), "abcd");
  const std::string path = pathOf("a.safetensors");
  fs::resize_file(path, fs::file_size(path) - 1);
  EXPECT_THAT(errorOf([&] { reader.read("x"); }), HasSubstr("cut short or changed during the run"));
}

const TensorType kThreeBytes = {DType::U8, {3}};

TEST_F(Safetensors, WritesTheFormatAlignedWhateverTheOrder) {
  const TensorType scalar = {DType::F32, {}};
  SafetensorsWriter writer(pathOf("out"), {{"a", kThreeBytes}, {"b", scalar}}, {{"format", "pt"}});
  writer.write("a", tensorOf(kThreeBytes, "xyz"));
  writer.write("b", tensorOf(scalar, bytesOf<float>({2})));
  EXPECT_FALSE(fs::exists(pathOf("out")));
  writer.commit();

  std::string header = R"({"__metadata__":{"format":"pt"},)" + entry("a", "U8", "[3]", 4, 7) + "," +
                       entry("b", "F32", "[]", 0, 4) + "}";
  header.resize(192 - 8, ' ');
  EXPECT_EQ(contentsOf(pathOf("out")), fileWith(header, bytesOf<float>({2}) + "xyz"));
  EXPECT_EQ(fileCount(), 1);
}

TEST_F(Safetensors, AnUnfinishedWriteLeavesTheOldFileAndNothingElse) {
  const std::string path = save("out", "old");
  {
    SafetensorsWriter writer(path, {{"a", kThreeBytes}, {"b", kThreeBytes}});
    const HostTensor tensor(kThreeBytes);
    writer.write("a", tensor);
    EXPECT_THAT(errorOf([&] { writer.write("a", tensor); }), HasSubstr("already written"));
    EXPECT_THAT(errorOf([&] { writer.write("b", HostTensor({DType::I8, {3}})); }),
                HasSubstr("declared dtype or shape"));
    EXPECT_THAT(errorOf([&] { writer.commit(); }), HasSubstr("'b' is not written"));
  }
  const auto interrupt = [&] {
    const SafetensorsWriter writer(path, {{"a", kThreeBytes}});
    std::raise(SIGTERM);
  };
  EXPECT_EXIT(interrupt(), testing::KilledBySignal(SIGTERM), "");
  EXPECT_EQ(contentsOf(path), "old");
  EXPECT_EQ(fileCount(), 1);
}

TEST_F(Safetensors, WritingThroughALinkKeepsTheLink) {
  fs::create_symlink(save("real", "old"), pathOf("link"));
  SafetensorsWriter(pathOf("link"), {}).commit();
  EXPECT_TRUE(fs::is_symlink(pathOf("link")));
  EXPECT_EQ(contentsOf(pathOf("real")), fileWith("{}" + std::string(54, ' '), ""));
}

TEST_F(Safetensors, SaysWhyItCannotWrite) {
  EXPECT_THAT(errorOf([&] { SafetensorsWriter(pathOf("absent/out"), {}).commit(); }),
              HasSubstr("absent/out: cannot write it: no such file or directory"));
  EXPECT_THAT(errorOf([&] { SafetensorsWriter(folder, {}).commit(); }),
              HasSubstr("is a directory"));
}

} // namespace
} // namespace kiln::tensorfile
