// Applies Kiln expressions to columns of values, through the public API.
#pragma once

#include <kiln/kiln.h>

#include <cstring>

namespace kiln::test {

/// One output: an expression of the tiles `a` and `b`. `code(q)` is a `u8` with an `f4e2m1` twice.
struct Formula {
  DType dtype;
  std::string expression;
};

/// Any cast of `operand`, with the 4-bit one given as its code.
inline Formula castTo(DType dtype, const std::string &operand = "a") {
  const std::string cast = nameOf(dtype) + ("(" + operand + ")");
  return dtype == DType::F4E2M1 ? Formula{DType::U8, "code(" + cast + ")"} : Formula{dtype, cast};
}

/// Divides each eight adjacent elements of `a` by the first of theirs in `b`.
inline const Formula kSharedQuotient{
    DType::F32, "reshape(reshape(a, [128, 8]) / reshape(b, [128, 8])[:, 0:1], [1024])"};

/// Takes `a`, `b` if there are two inputs, and an output for each formula, all of one length.
inline Kernel elementwiseKernel(const std::vector<DType> &inputs,
                                const std::vector<Formula> &formulas) {
  std::string parameters, body;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string name(1, static_cast<char>('a' + i));
    parameters.append(i ? ", " : "").append("in_" + name + ": " + nameOf(inputs[i]) + "[N]");
    body.append("    " + name).append(" = load(in_" + name + "[i])\n");
  }
  for (size_t i = 0; i < formulas.size(); ++i) {
    const std::string name = "y" + std::to_string(i);
    parameters += ", out " + name + ": " + nameOf(formulas[i].dtype) + "[N]";
    body += "    store(" + name + "[i], " + formulas[i].expression + ")\n";
  }
  return Module::fromString(R"(
def code(q):
    return reshape(bitcast(concat(q[:, None], q[:, None], 1), u8), q.shape)

kernel apply()" + parameters +
                            R"():
    schedule(warps=4)
    grid(cdiv(N, 1024))
    i = program_id(0) * 1024 + arange(1024)
)" + body)
      .kernel();
}

/// Values of any one type, each as its bits.
using Column = std::vector<uint64_t>;

inline std::vector<Column> evaluate(Device device, DType dtype, const std::vector<Column> &inputs,
                                    const std::vector<Formula> &formulas) {
  const size_t count = inputs[0].size();
  std::vector<Buffer> buffers;
  std::vector<Argument> arguments;
  const auto add = [&](DType type) -> Buffer & {
    Buffer &buffer = buffers.emplace_back(device, count * sizeOf(type));
    arguments.emplace_back(Tensor(buffer, type, {count}));
    return buffer;
  };
  std::vector<char> bytes(count * sizeof(uint64_t));
  for (const Column &input : inputs) {
    const size_t size = sizeOf(dtype);
    for (size_t i = 0; i < count; ++i)
      std::memcpy(&bytes[i * size], &input[i], size);
    add(dtype).write(bytes.data(), count * size);
  }
  for (const Formula &formula : formulas)
    add(formula.dtype);
  elementwiseKernel(std::vector(inputs.size(), dtype), formulas).launch(arguments);

  std::vector<Column> results(formulas.size(), Column(count));
  for (size_t column = 0; column < formulas.size(); ++column) {
    const size_t size = sizeOf(formulas[column].dtype);
    buffers[inputs.size() + column].read(bytes.data(), count * size);
    for (size_t i = 0; i < count; ++i)
      std::memcpy(&results[column][i], &bytes[i * size], size);
  }
  return results;
}

} // namespace kiln::test
