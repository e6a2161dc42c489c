// Tracks targets with a Kalman filter, one and then 1,000 at once, and fits a Gaussian process.
#include <iomanip>
#include <opx/opx.hpp>

#include "kalman.hpp"

namespace {

using example::kalman_filter, example::Motion;
using opx::Array;
using opx::linalg::gemm, opx::linalg::potrf, opx::linalg::potrs;

double rms(const Array& x) { return opx::sqrt(opx::mean(x * x)).item<double>(); }
double largest(const Array& x) { return opx::norm_max(x).item<double>(); }

opx::NamedArrays track() {
  const std::int64_t steps = 100, targets = 1000;
  const Motion motion;
  const Array noise = opx::uniform({targets, 1, 1}, {.low = 0.5, .high = 2});
  const Array measurements = opx::empty({steps, targets, 3, 1});
  Array truth = opx::normal({targets, 6, 1}, {.scale = 10});
  for (const Array& z : measurements.unstack()) {
    truth = gemm(motion.f, truth) + gemm(motion.g, opx::normal({targets, 3, 1}));
    z.assign(gemm(motion.h, truth) + noise * opx::normal(z.shape()));
  }

  const Array alone = kalman_filter(motion, measurements.select(1, 0), noise[0]);
  std::cout << "One target's true position and velocity after " << steps << " steps, and their estimates\n"
            << opx::concatenate({truth[0], alone}, {.axis = 1}) << '\n';

  const Array batch = kalman_filter(motion, measurements, noise);
  const std::vector<Array> errors = (batch - truth).split(1, 2);
  std::cout << "The RMS errors of " << targets << " targets, filtered as one batch"
            << "\n  measured position:  " << rms(measurements[-1] - gemm(motion.h, truth))
            << "\n  estimated position: " << rms(errors[0]) << "\n  estimated velocity: " << rms(errors[1])
            << "\nThe batch's first target differs from the one alone by " << largest(batch[0] - alone)
            << "\n\n";
  return {{"measurements", measurements}, {"noise", noise}, {"alone", alone}, {"batch", batch}};
}

// Returns the squared-exponential kernel of each point of a with each of b.
Array kernel(const Array& a, const Array& b) {
  const Array gaps = a.expand_dims(1) - b;
  return opx::exp(gaps * gaps / -2);
}

// The samples have no noise and lie close together, so their kernel is singular to within rounding.
// Returns the fitted curve at 101 points from 0 to 10.
Array fit_gaussian_process() {
  const Array x = opx::uniform({200}, {.high = 10});
  const Array k = kernel(x, x);
  Array factor;
  try {
    factor = potrf(k);
  } catch (const opx::LinalgError& error) {
    std::cout << error.what() << "\nTrying again with a jitter of " << error.jitter() << '\n';
    k.diagonal() += error.jitter();
    factor = potrf(k);
  }
  const Array grid = opx::linspace(0, 10, 101);
  Array mean = opx::linalg::gemv(kernel(grid, x), potrs(factor, opx::sin(x)));
  std::cout << "The Gaussian process differs from the sine that it was fitted to by at most "
            << largest(mean - opx::sin(grid)) << '\n';
  return mean;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 1 && (argc != 3 || std::string(argv[1]) != "--save")) {
    throw std::runtime_error(
        "usage: tracking [--save FILE.npz]\n"
        "  --save  saves the measurements, their noise, the estimates alone and as a batch, and the fit");
  }
  opx::set_default_dtype(opx::DType::f64);
  opx::set_seed(1);
  std::cout << std::setprecision(3);
  opx::NamedArrays results = track();
  results.push_back({"fit", fit_gaussian_process()});
  if (argc == 3) opx::save_all(argv[2], results);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
