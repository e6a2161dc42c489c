// Measures the worst error of opx's own f32 functions over every f32, against the C library's f64 ones.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <opx/opx.hpp>
#include <vector>

namespace {

struct Function {
  const char* name;
  double (*reference)(double);
  double allowed_ulps;
};

constexpr std::array<Function, 4> functions{{
    {"exp", [](double x) { return std::exp(x); }, 2},
    {"log", [](double x) { return x < 0 ? std::numeric_limits<double>::quiet_NaN() : std::log(x); }, 2},
    {"tanh", [](double x) { return std::tanh(x); }, 2},
    {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, 4},
}};

/// In units of the last place of the exact result. A NaN or Inf must be just where it belongs.
double error_in_ulps(float computed, double exact) {
  const auto rounded = static_cast<float>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(computed)) {
    return computed == rounded || (std::isnan(computed) && std::isnan(rounded)) ? 0 : HUGE_VAL;
  }
  const auto power_of_two = std::bit_cast<double>(std::bit_cast<std::uint64_t>(exact) & 0x7FF0000000000000U);
  return std::abs(computed - exact) / (std::max(power_of_two, 0x1p-126) * 0x1p-23);
}

double worst_error(const Function& function) {
  constexpr std::uint32_t batch = 1U << 16U;
  double worst = 0;
#pragma omp parallel for schedule(dynamic) reduction(max : worst)
  for (std::uint32_t high = 0; high < batch; ++high) {
    std::vector<float> inputs(batch);
    for (std::uint32_t low = 0; low < batch; ++low) inputs[low] = std::bit_cast<float>(high * batch + low);
    const opx::Array results = opx::execute(function.name, {opx::wrap(inputs.data(), {batch})})[0];
    const float* const computed = results.data<float>();
    for (std::uint32_t i = 0; i < batch; ++i)
      worst = std::max(worst, error_in_ulps(computed[i], function.reference(inputs[i])));
  }
  return worst;
}

}  // namespace

int main() {
  bool all_met = true;
  fmt::print("| f32 function | worst error, in ULP | limit |\n|---|---|---|\n");
  for (const Function& function : functions) {
    const double worst = worst_error(function);
    fmt::print("| `{}` | {:.2f} | {} |\n", function.name, worst, function.allowed_ulps);
    all_met = all_met && worst <= function.allowed_ulps;
  }
  return all_met ? 0 : 1;
}
