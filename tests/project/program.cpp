// This program uses every public header as users do. compiles.py builds it with the strictest warnings.
#include <opx/opx.hpp>

#include <memory>
#include <vector>

// This is compiled and linked everywhere, and runs only where there is a GPU.
static void use_a_gpu(const opx::Array& x) {
  if (opx::cuda::problem()) return;
  const opx::cuda::StreamScope scope(opx::cuda::stream());
  const opx::cuda::DevicePointer lease(x.to(opx::Device::cuda()), {.access = opx::cuda::Access::read});
  std::cout << opx::sum(opx::cuda::wrap(lease.get<const double>(), {lease.size()}, {lease.increment()}))
            << opx::cuda::memory_use().used;
}

int main() {
  opx::set_panic({.on = opx::PanicOn::new_values, .skip = {"log"}});
  const opx::ModeScope scope(opx::Mode::all | opx::Mode::any_panic);

  const auto values = std::make_shared<std::vector<double>>(6, 2.0);
  const opx::Array x = opx::wrap(values->data(), {values->size() / 3, 3}, values);
  const opx::Array y = opx::array<double>({1, 2, 3}, {3});
  const opx::Array out = opx::zeros(x.shape(), {.dtype = opx::DType::f64, .order = opx::Order::f});
  opx::exp(-x, {.out = out});
  opx::add(x, y, {.out = out});
  out.slice(1, {.step = 2}) += 1;
  std::cout << 2.0 * out / y << opx::subtract(2.0, x).to(opx::Device::cpu()).at<float>({0, -1});

  std::cout << opx::sum(x, {.axes = {-1}, .keep_dims = true}) << opx::var(y, {.ddof = 0}).item<double>()
            << opx::argmax(out, {.axes = x.rank() == 2 ? opx::Axes{0} : opx::Axes{}})
            << opx::match(y, !opx::cond::nan() && opx::cond::less(2)).to_vector<bool>().size()
            << opx::execute("sum", {x}, {{"axes", {0}}, {"keep_dims", true}})[0].shape();

  const opx::Array gram = opx::linalg::syrk(out, {.alpha = 0.5}) + opx::eye(2, {.dtype = x.dtype()});
  opx::linalg::potrf(gram, {.uplo = opx::Uplo::upper, .out = gram});
  std::cout << opx::linalg::trsm(gram, x, {.uplo = opx::Uplo::upper, .trans = true});

  for (const opx::Penalty penalty : opx::profiler::penalties({x, out})) std::cout << penalty;
  std::cout << opx::profiler::report().text();

  use_a_gpu(x);

  // The exception's type has to cross from the library.
  try {
    opx::sqrt(-y);
  } catch (const opx::Panic& panic) {
    return panic.nan_count() == 3 ? 0 : 1;
  }
  return 1;
}
