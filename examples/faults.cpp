// Three planted faults. OPX_MODE=all finds the two that cost time, and OPX_MODE=nan_panic the third.

#include <opx/opx.hpp>

namespace {

constexpr int side = 1024;

opx::Array accumulate(const opx::Array& weights) {
  const opx::profiler::Region region("accumulate");
  opx::Array field = opx::zeros({side, side});
  for (int step = 0; step < 100; ++step) {
    field += weights.transpose();
  }
  return field;
}

double total_of(const opx::Array& field) {
  const opx::profiler::Region region("total");
  double total = 0;
  for (int i = 0; i < side; ++i) {
    for (int j = 0; j < side; ++j) {
      total += field.at<float>({i, j});
    }
  }
  return total;
}

opx::Array shares_of(const opx::Array& field, const opx::Array& weights) {
  const opx::profiler::Region region("shares");
  const opx::Array scores = opx::exp(field);
  const opx::Array weighted = scores * weights;
  const opx::Array smoothed = weighted + 1;
  const opx::Array damped = opx::sqrt(smoothed);
  const opx::Array sums = opx::sum(damped, {.axes = {1}, .keep_dims = true});
  return damped / sums;
}

}  // namespace

int main() try {
  const opx::Array weights = opx::uniform({side, side}, {.low = 0.01});
  const opx::Array field = accumulate(weights);
  std::cout << "total " << total_of(field) << '\n';
  const opx::Array shares = shares_of(field, weights);
  std::cout << "largest share " << opx::max(shares) << '\n';
} catch (const opx::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
