#include "tools/tensorfile/Npy.h"

#include "tools/tensorfile/ElementType.h"
#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/InputFile.h"

#include <algorithm>
#include <cstring>

namespace kiln::tensorfile {
namespace {

using llvm::StringRef;
using llvm::Twine;

constexpr StringRef kMagic = "\x93NUMPY";
constexpr size_t kMaxRank = 64;              // NumPy's own limit.
constexpr uint64_t kMaxHeaderSize = 1 << 20; // Only structured arrays come near it.

struct Header {
  TensorType type;
  bool bigEndian = false;
  bool fortranOrder = false;
};

/// Parses the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }`.
class HeaderParser {
public:
  HeaderParser(const InputFile &file, StringRef text) : file(file), rest(text) {}

  Header parse() {
    std::vector<StringRef> missing = {"descr", "fortran_order", "shape"};
    parseList("{", "}", [&] {
      const StringRef key = parseString();
      if (!std::erase(missing, key))
        file.fail("the header has an unknown or repeated key " + quote(key));
      expect(":");
      if (key == "descr")
        parseElementType();
      else if (key == "shape")
        parseList("(", ")", [&] { parseExtent(); });
      else
        header.fortranOrder = parseBool();
    });
    if (!missing.empty())
      file.fail("the header lacks " + quote(missing.front()));
    if (!rest.trim().empty())
      failExpecting("its end");
    return header;
  }

private:
  [[noreturn]] void failExpecting(const Twine &wanted) const {
    const StringRef found = rest.trim().take_front(20);
    file.fail("the header " + (found.empty() ? "ends" : "has " + quote(found)) + " in place of " +
              wanted);
  }

  bool accept(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  void expect(StringRef token) {
    if (!accept(token))
      failExpecting(quote(token));
  }

  template <typename ParseItem>
  void parseList(StringRef open, StringRef close, ParseItem parseItem) {
    expect(open);
    while (!accept(close)) {
      parseItem();
      if (!accept(","))
        return expect(close);
    }
  }

  StringRef parseString() {
    for (StringRef mark : {"'", "\""}) {
      if (!accept(mark))
        continue;
      const StringRef text = rest.take_front(rest.find(mark));
      rest = rest.drop_front(text.size());
      expect(mark);
      return text;
    }
    failExpecting("a string");
  }

  bool parseBool() {
    if (accept("True"))
      return true;
    if (!accept("False"))
      failExpecting("True or False");
    return false;
  }

  void parseExtent() {
    int64_t extent = 0;
    if (rest.starts_with("-") || rest.consumeInteger(10, extent))
      failExpecting("an extent from 0 to 2^63 - 1");
    rest.consume_front("L"); // Python 2 wrote long integers so.
    header.type.shape.push_back(extent);
    if (header.type.shape.size() > kMaxRank)
      file.fail("the shape has more than " + Twine(kMaxRank) + " axes");
  }

  void parseElementType() {
    if (accept("["))
      file.fail("it holds a structured array; save one field at a time");
    const StringRef descr = parseString();
    const StringRef code = descr.ltrim("<>|=");
    if (code.starts_with("O"))
      file.fail("it holds pickled Python objects, which are never loaded; save a numeric array");
    if (code == "V1")
      file.fail("its dtype " + quote(descr) +
                " does not say which 8-bit type it is; save the tensor as .safetensors");
    const ElementType *type = findElementType(&ElementType::npy, code);
    if (!type || code.empty())
      file.fail("its dtype " + quote(descr) + " is not a bool, an integer or a real of Kiln's");
    header.type.dtype = type->dtype;
    header.bigEndian = descr.starts_with(">");
  }

  const InputFile &file;
  StringRef rest;
  Header header;
};

/// The header's text. `offset` ends just past it.
std::unique_ptr<llvm::MemoryBuffer> readHeaderText(const InputFile &file, uint64_t &offset) {
  auto next = [&](uint64_t length, const char *what) {
    auto part = file.read(offset, length, what);
    offset += length;
    return part;
  };
  const auto magic = next(std::min<uint64_t>(file.size(), kMagic.size()), "the signature");
  if (file.size() == 0 || !kMagic.starts_with(magic->getBuffer()))
    file.failAsNot(".npy", "it does not open with \\x93NUMPY");

  const auto version = next(2, "the version");
  const unsigned major = version->getBuffer().bytes_begin()[0];
  const unsigned minor = version->getBuffer().bytes_begin()[1];
  if (major < 1 || major > 3 || minor != 0)
    file.fail("its .npy version is " + Twine(major) + "." + Twine(minor) + ", not 1.0, 2.0 or 3.0");

  uint32_t length = 0;
  const auto lengthField = next(major == 1 ? 2 : 4, "the header's length");
  std::memcpy(&length, lengthField->getBufferStart(), lengthField->getBufferSize());
  if (length > kMaxHeaderSize)
    file.fail("the header claims " + Twine(length) + " bytes; the limit is " +
              Twine(kMaxHeaderSize));
  return next(length, "the header");
}

/// Puts the elements of `columnMajor`, whose first axis varies fastest, in row-major order.
HostTensor toRowMajor(const HostTensor &columnMajor) {
  const std::vector<int64_t> &shape = columnMajor.type().shape;
  const size_t size = columnMajor.elementSize();
  std::vector<size_t> strides = {size};
  for (int64_t extent : shape)
    strides.push_back(strides.back() * extent);

  HostTensor result(columnMajor.type());
  const std::span<std::byte> to = result.mutableBytes();
  std::vector<int64_t> index(shape.size());
  size_t from = 0;
  for (size_t at = 0; at < to.size(); at += size) {
    std::memcpy(&to[at], &columnMajor.bytes()[from], size);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis])
        break;
      index[axis] = 0;
      from -= strides[axis + 1];
    }
  }
  return result;
}

void swapByteOrder(HostTensor &tensor) {
  const size_t size = tensor.elementSize();
  const std::span<std::byte> bytes = tensor.mutableBytes();
  for (size_t at = 0; at < bytes.size(); at += size)
    std::ranges::reverse(bytes.subspan(at, size));
}

} // namespace

HostTensor readNpy(const std::string &path) {
  const InputFile file(path);
  uint64_t offset = 0;
  const Header header = HeaderParser(file, readHeaderText(file, offset)->getBuffer()).parse();

  const std::string what = "a tensor of shape " + formatShape(header.type.shape);
  const std::optional<int64_t> size = header.type.byteSize();
  if (!size)
    file.fail("the header claims " + what + ", which is too large for any file");
  file.require(offset, *size, what);
  if (const uint64_t extra = file.size() - offset - *size)
    file.fail(Twine(extra) + " bytes follow " + what + "; is it damaged, or several arrays?");

  HostTensor tensor(header.type, file.read(offset, *size, what));
  if (header.fortranOrder)
    tensor = toRowMajor(tensor);
  if (header.bigEndian)
    swapByteOrder(tensor);
  return tensor;
}

} // namespace kiln::tensorfile
