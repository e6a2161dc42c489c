// This is the program that docs/start/tutorial.md ends with: a linear model, fitted by gradient descent.
#include <opx/opx.hpp>

int main() try {
  // Three sensors give 10,000 readings each, and y depends on them.
  const opx::Array x = opx::normal({10000, 3}, {.loc = 20});
  x.select(1, 2).assign(20);  // The third sensor is stuck.
  const opx::Array truth = opx::array<float>({2, -1, 0.5});
  const opx::Array y = opx::linalg::gemv(x, truth) + opx::normal({10000});

  const opx::Array spread = opx::stddev(x, {.axes = {0}});
  const opx::Array z = (x - opx::mean(x, {.axes = {0}})) / opx::where(spread > 0, spread, 1);
  const opx::Array target = y - opx::mean(y);

  opx::Array w = opx::zeros({3});
  for (int step = 0; step < 100; ++step) {
    const opx::Array error = opx::linalg::gemv(z, w) - target;
    w -= opx::linalg::gemv(z.transpose(), error, {.alpha = 0.1 / 10000});
  }

  const opx::Array residual = target - opx::linalg::gemv(z, w);
  std::cout.precision(2);
  std::cout << "R^2 = " << 1 - (opx::var(residual) / opx::var(target)).item<double>() << '\n';
} catch (const opx::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
