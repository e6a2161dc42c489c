// Three common ways to lose precision, and with --mended their cures. Run it with OPX_MODE=shadow.
#include <opx/opx.hpp>

namespace {

using opx::Array, opx::DType;

bool mended = false;

Array variance(const Array& x) {
  const Array mean = opx::mean(x);
  if (mended) return opx::mean(opx::square(x - mean));
  return opx::mean(x * x) - mean * mean;
}

Array total_of(const Array& rows) {
  const DType dtype = mended ? DType::f32 : rows.dtype();
  Array total = opx::zeros({rows.shape()[1]}, {.dtype = dtype});
  for (const Array& row : rows.unstack()) total += row.astype(dtype);
  return total.astype(rows.dtype());
}

Array normalised(const Array& x) {
  if (mended) return opx::rms_norm(x);
  const Array squares = x * x;
  return x * opx::rsqrt(opx::mean(squares, {.axes = {-1}, .keep_dims = true}) + 1e-5);
}

}  // namespace

int main(int argc, char** argv) {
  mended = argc == 2 && std::string(argv[1]) == "--mended";
  if (argc > 1 && !mended) {
    std::cerr << "usage: precision [--mended]\n";
    return 1;
  }
  opx::set_seed(1);
  const Array pressures = opx::normal({10000}, {.loc = 1013, .scale = 0.5});
  const Array rainfall = opx::uniform({5000, 8}, {.high = 0.2, .dtype = DType::f16});
  const Array hidden = opx::normal({16, 512}, {.dtype = DType::f16});
  hidden.select(1, 7) += 300;  // Language models have a few such large features.

  std::cout << "deviation " << opx::sqrt(variance(pressures)).item<double>() << '\n';
  std::cout << "total     " << opx::mean(total_of(rainfall)).item<double>() << '\n';
  std::cout << "largest   " << opx::max(normalised(hidden)).item<double>() << '\n';
}
