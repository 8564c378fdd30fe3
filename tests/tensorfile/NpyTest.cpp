#include "tools/tensorfile/Npy.h"

#include "tests/tensorfile/FileTest.h"

#include <sys/stat.h>

namespace kiln::tensorfile {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

std::string npyWith(std::string header, const std::string &data, char version = 1) {
  header += '\n';
  const std::string length = bytesOf({static_cast<uint32_t>(header.size())});
  return "\x93NUMPY"s + version + '\0' + length.substr(0, version == 1 ? 2 : 4) + header + data;
}

std::string headerOf(const std::string &descr, const std::string &shape, bool fortran = false) {
  return "{'descr': '" + descr + "', 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }";
}

class Npy : public FileTest {
protected:
  HostTensor read(const std::string &bytes) { return readNpy(save("a.npy", bytes)); }
  std::string refusal(const std::string &bytes) {
    return errorOf([&] { read(bytes); });
  }
};

TEST_F(Npy, ReadsEveryVersion) {
  const std::string data = bytesOf<float>({1, 2, 3, 4, 5, 6});
  for (char version : {1, 2, 3}) {
    const HostTensor tensor = read(npyWith(headerOf("<f4", "(2, 3)"), data, version));
    EXPECT_EQ(tensor.type(), (TensorType{DType::F32, {2, 3}}));
    EXPECT_EQ(bytesOf(tensor), data);
  }
  EXPECT_THAT(refusal(npyWith(headerOf("<f4", "(6,)"), data, 4)), HasSubstr("version is 4.0"));
}

TEST_F(Npy, ReadsEveryType) {
  const std::pair<const char *, DType> types[] = {
      {"|b1", DType::Bool}, {"|i1", DType::I8},   {"<i2", DType::I16},    {"<i4", DType::I32},
      {"<i8", DType::I64},  {"|u1", DType::U8},   {"<u2", DType::U16},    {"<u4", DType::U32},
      {"<u8", DType::U64},  {"<f2", DType::F16},  {"=f4", DType::F32},    {"<f8", DType::F64},
      {"<V2", DType::BF16}, {"|V2", DType::BF16}, {"<f1", DType::F8E5M2},
  };
  for (const auto &[descr, dtype] : types) {
    const std::string data(descr[2] - '0', '\1');
    EXPECT_EQ(read(npyWith(headerOf(descr, "(1,)"), data)).type().dtype, dtype) << descr;
  }
}

TEST_F(Npy, RankZeroHoldsOneElementAndAZeroExtentNone) {
  const HostTensor scalar = read(npyWith(headerOf("<i8", "()", true), bytesOf<int64_t>({-7})));
  EXPECT_EQ(scalar.type(), (TensorType{DType::I64, {}}));
  EXPECT_EQ(bytesOf(scalar), bytesOf<int64_t>({-7}));
  EXPECT_EQ(read(npyWith(headerOf(">f4", "(0, 8)", true), "")).elementCount(), 0U);
}

TEST_F(Npy, FortranOrderBecomesRowMajor) {
  // Each element spells its own index.
  const HostTensor tensor =
      read(npyWith(headerOf("<i2", "(2, 3, 2)", true),
                   bytesOf<int16_t>({0, 100, 10, 110, 20, 120, 1, 101, 11, 111, 21, 121})));
  EXPECT_EQ(bytesOf(tensor),
            bytesOf<int16_t>({0, 1, 10, 11, 20, 21, 100, 101, 110, 111, 120, 121}));
}

TEST_F(Npy, BigEndianIsSwapped) {
  EXPECT_EQ(bytesOf(read(npyWith(headerOf(">f4", "(2,)"), "\x3f\x80\0\0\xc0\x20\0\0"s))),
            bytesOf<float>({1, -2.5}));
  EXPECT_EQ(bytesOf(read(npyWith(headerOf(">u2", "(2, 2)", true), "\0\1\0\3\0\2\1\0"s))),
            bytesOf<uint16_t>({1, 2, 3, 256}));
}

TEST_F(Npy, TakesHeadersAsOtherWritersSpellThem) {
  for (const char *header :
       {R"({"shape":(1,2),"descr":"|u1","fortran_order":False})",
        "{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L), }    ",
        "{ 'descr' : 'u1' ,\n'fortran_order' : False, 'shape' : ( 1 , 2 , ) }"})
    EXPECT_EQ(read(npyWith(header, "ab")).type(), (TensorType{DType::U8, {1, 2}})) << header;
}

TEST_F(Npy, RefusesWhatIsNotATensorOfNumbers) {
  EXPECT_THAT(refusal(npyWith(headerOf("|O", "(1,)"), "\x80\3.")), HasSubstr("pickled"));
  EXPECT_THAT(refusal(npyWith(headerOf("<c8", "()"), "12345678")), HasSubstr("dtype '<c8'"));
  EXPECT_THAT(refusal(npyWith(headerOf("<", "()"), "1")), HasSubstr("dtype '<'"));
  EXPECT_THAT(refusal(npyWith(headerOf("<V1", "()"), "1")), HasSubstr("which 8-bit type"));
  EXPECT_THAT(refusal(npyWith("{'descr': [('a', '<f4')]}", "")), HasSubstr("structured array"));
}

TEST_F(Npy, RefusesDamagedHeaders) {
  EXPECT_THAT(refusal(npyWith("{'descr': '<f4', 'shape': ()}", "1234")),
              HasSubstr("lacks 'fortran_order'"));
  EXPECT_THAT(refusal(npyWith("{'shape': (), 'shape': ()}", "")),
              HasSubstr("repeated key 'shape'"));
  EXPECT_THAT(refusal(npyWith(headerOf("<f4", "(-1,)"), "")), HasSubstr("in place of an extent"));
  EXPECT_THAT(refusal(npyWith("{'descr': '<f4", "")), HasSubstr("the header ends in place of"));
  EXPECT_THAT(refusal(npyWith(headerOf("|u1", "()") + "x", "1")), HasSubstr("in place of its end"));
  EXPECT_THAT(refusal(npyWith(headerOf("|u1", "()"), "123")), HasSubstr("2 bytes follow"));
}

TEST_F(Npy, RefusesAFileCutOffAnywhere) {
  const std::string whole = npyWith(headerOf("<f4", "(2,)"), bytesOf<float>({1, 2}));
  EXPECT_THAT(refusal(""), HasSubstr("the file is empty"));
  for (size_t size = 1; size < whole.size(); ++size)
    EXPECT_THAT(refusal(whole.substr(0, size)), HasSubstr("a.npy: the file is cut off")) << size;
}

TEST_F(Npy, RefusesAHugeClaimWithoutAllocatingIt) {
  EXPECT_THAT(refusal(npyWith(headerOf(">f4", "(1000000, 1000000)", true), "")),
              HasSubstr("takes 4000000000000 bytes, but 0 are left"));
  EXPECT_THAT(refusal(npyWith(headerOf("<f4", "(4294967296, 4294967296)"), "")),
              HasSubstr("too large"));
  EXPECT_THAT(refusal("\x93NUMPY\2\0\xff\xff\xff\xff{"s), HasSubstr("claims 4294967295 bytes"));
}

TEST_F(Npy, SaysWhatAnotherKindOfFileIs) {
  EXPECT_THAT(refusal("PK\3\4 and so on"), HasSubstr("not a .npy file: it is a zip archive"));
  EXPECT_THAT(refusal("1, 2, 3"), HasSubstr("does not open with \\x93NUMPY"));
  EXPECT_THAT(errorOf([&] { readNpy(pathOf("absent.npy")); }), HasSubstr("no such file"));
  EXPECT_THAT(errorOf([&] { readNpy(folder); }), HasSubstr("it is a folder"));
  ASSERT_EQ(mkfifo(pathOf("pipe").c_str(), 0600), 0);
  EXPECT_THAT(errorOf([&] { readNpy(pathOf("pipe")); }), HasSubstr("not a regular file"));
}

TEST_F(Npy, ChangingAMappedTensorLeavesItsFile) {
  const std::string data(1 << 20, 'a');
  HostTensor tensor = read(npyWith(headerOf("|u1", "(1048576,)"), data));
  tensor.mutableBytes()[0] = std::byte{'b'};
  EXPECT_EQ(bytesOf(tensor).substr(0, 2), "ba");
  EXPECT_TRUE(bytesOf(readNpy(pathOf("a.npy"))) == data);
}

} // namespace
} // namespace kiln::tensorfile
