// Compiles a kernel from a string and runs it, on a GPU if there is one.
#include <kiln/kiln.h>

#include <iostream>

constexpr const char *kSource = R"(
kernel square(x: f32[N], out y: f32[N], offset: f32 = 0.0):
    grid(cdiv(N, 1024))
    i = program_id(0) * 1024 + arange(1024)
    value = load(x[i])
    store(y[i], value * value + offset)
)";

int main() try {
  const kiln::Kernel square = kiln::Module::fromString(kSource).kernel("square");

  const kiln::Device device = kiln::Device::best();
  std::vector<float> values = {1, 2, 3, 4, 5};
  kiln::Buffer input(device, values.size() * sizeof(float));
  const kiln::Buffer output(device, input.size());
  input.write(values.data(), input.size());

  const kiln::Tensor x(input, kiln::DType::F32, {values.size()});
  const kiln::Tensor y(output, kiln::DType::F32, {values.size()});
  square.launch({x, y, {"offset", 0.5}});

  output.read(values.data(), output.size());
  std::cout << "on " << device.name() << ":";
  for (float value : values)
    std::cout << " " << value;
  std::cout << "\n";
  return values == std::vector<float>{1.5, 4.5, 9.5, 16.5, 25.5} ? 0 : 1;
} catch (const kiln::Error &error) {
  std::cerr << error.what() << "\n";
  return 1;
}
