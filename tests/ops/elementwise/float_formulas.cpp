#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/elementwise/formulas.hpp"
#include "opx/config.hpp"

namespace opx::test::elementwise {
namespace {

using In = const Point&;

constexpr Real pi = std::numbers::pi_v<Real>;
constexpr Range positive{0.01, 40};
constexpr Range unit{-1, 1};

Real device_ulps(Real on_gpu = usual_gpu_ulps) { return default_device() == Device::cpu() ? 0 : on_gpu; }

/// Allows `ulps` of error, and more on a GPU, for an op that is built on the math library's functions.
Answer built(In p, Real ulps, Real value, Real mass = 0) {
  return within(p, ulps + device_ulps(), value, mass);
}

Real logistic(Real x) { return 1 / (1 + std::exp(-x)); }
Real soft_plus(Real x) { return x > 1000 ? x : std::log1p(std::exp(x)); }
Real clipped(Real x, Real low, Real high) { return std::isnan(x) ? x : std::min(std::max(x, low), high); }
/// Multiplies x by a gate that vanishes toward -Inf, where the limit is 0.
Real gated(Real x, Real gate) { return x == -infinity ? 0 : x * gate; }

/// Returns factor * x, taking 0 times an infinity as its limit, 0.
Real times_limit(Real factor, Real x) { return factor == 0 && std::isinf(x) ? 0 : factor * x; }

Answer root_of(In p) { return {std::sqrt(p.x), {.ulps = 0.5, .signed_zeros = true}}; }

// CUDA's exp is within 2.5 ULP. At the top of a binade that is twice as many, and a sigmoid rounds twice
// more.
Answer sigmoid_of(In p) {
  if (p.x == 0 || std::isinf(p.x)) return nearest(p, logistic(p.x));
  return within(p, 4 + device_ulps(2.5), logistic(p.x));
}

// The tail magnifies the rounding of erfc's argument by x^2, even in `long double`.
Answer gelu_of(In p) {
  const Real growth = p.x < 0 && p.x > -40 && p.working() == DType::f64 ? p.x * p.x / 2048 : 0;
  return built(p, 7 + growth, gated(p.x, std::erfc(-p.x / std::numbers::sqrt2_v<Real>) / 2));
}

// In the negative tail, an error in the sigmoid's argument grows by that argument's size.
Answer gated_by_logistic(In p, Real argument, Real roundings) {
  const Real growth = argument < 0 && argument > -1000 ? -argument : 0;
  return built(p, 5 + roundings * growth, gated(p.x, logistic(argument)));
}

Answer precise_gelu_of(In p) {
  // (1 + tanh(u)) / 2 is the sigmoid of 2 * u.
  return gated_by_logistic(p, 2 * std::sqrt(2 / pi) * (p.x + 0.044715L * p.x * p.x * p.x), 5);
}

Answer rational_tanh_of(In p) {
  const Real u = std::abs(p.x) * 2 / 3;
  const Real growth = u + u * u + 1.41645L * u * u * u * u;
  return within(p, 6, std::copysign(1.7159L / (1 + 1 / growth), p.x));
}

Answer stabilized(In p) {
  const Real limit = p.step(3.79297773665L);
  const Real product = p.step(p.y * p.x);
  return within(p, 1.5, product > limit ? limit / p.y : product < -limit ? -limit / p.y : p.x);
}

Answer smoothed(In p) {
  const Real kept = p.step(p.x * p.step(1 - p.y));
  return within(p, 2, kept + p.step(p.y / 2), std::abs(kept) + std::abs(p.y / 2));
}

Answer poisson_loss(In p, bool full) {
  Real value = 0;
  Real mass = 0;
  const auto add = [&](Real term) {
    value = p.step(value + term);
    mass += std::abs(term);
  };
  add(p.step(std::exp(p.y)));
  // The exponential outgrows this term, and as in SciPy, 0 * log(0) is 0.
  add(-p.step(p.x * (p.y == infinity || p.x == 0 ? 0 : p.y)));
  if (full && p.x > 1) {  // PyTorch has the same cutoff.
    add(p.step(p.x * std::log(p.x)));
    add(std::isinf(p.x) ? 0 : -p.x);
    add(std::log(2 * pi * p.x) / 2);
    mass += 1;
  }
  return built(p, full ? 6 : 3, value, mass);
}

Answer ranged(In p) {
  if (p.x >= p.y && p.x <= p.w) return {p.x};
  const Real product = (p.y == 0 && p.w == 1 ? logistic(p.x) : p.x) * p.step(p.w - p.y);
  const Real scaled = std::abs(product) < 0.5 ? product : p.step(product);
  return within(p, 2, std::floor(scaled) + p.y, scaled);
}

// Sums the series, whose terms are all positive. The ends of the domain follow SciPy.
Real lower_gamma(Real a, Real x) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || std::isinf(a)))) return not_a_number;
  if (x == 0 || std::isinf(a)) return 0;
  if (a == 0 || x > a + 40 * std::sqrt(a) + 100) return 1;
  if (x < a - 40 * std::sqrt(a)) return a < 1e5 ? std::exp(a * std::log(x) - x - std::lgamma(a + 1)) : 0;
  if (a > 1e8 && a == x) return 0.5L + 1 / (3 * std::sqrt(2 * pi * a));
  Real total = 0;
  for (Real term = 1, n = 1; term > total * 1e-21L; ++n) {
    total += term;
    term *= x / (a + n);
  }
  return std::exp(a * std::log(x) - x - std::lgamma(a + 1) + std::log(total));
}

Answer gamma_ratio(In p, Real value) {
  Answer answer = within(p, 1, value);
  answer.tolerance.absolute += 2e-12;
  return answer;
}

Answer log_of_sum(In p) {
  if (std::isnan(p.x) || std::isnan(p.y)) return {not_a_number};
  const Real high = std::max(p.x, p.y);
  if (std::isinf(high)) return {high};
  const Real rest = std::log1p(std::exp(std::min(p.x, p.y) - high));
  return built(p, 4, high + rest, std::abs(high) + rest);
}

/// Steps by the dtype's gap, which is half as wide below a power of 2 as above it.
Answer neighbour_of(In p) {
  if (std::isnan(p.x) || std::isnan(p.y)) return {not_a_number};
  if (p.x == p.y) return nearest(p, p.y);
  if (p.x == 0) return nearest(p, std::copysign(ulp(p.dtype, 0), p.y));
  const Real size = std::abs(p.x);
  const Real next = std::isinf(size)           ? format_of(p.dtype).highest
                    : (p.x < p.y) == (p.x > 0) ? round_to(p.dtype, size + ulp(p.dtype, size))
                                               : size - ulp(p.dtype, std::nextafter(size, 0.0L));
  return nearest(p, std::copysign(next, p.x));
}

Formula function(const char* op, Definition definition, Range domain = {}, int operands = 1) {
  return {op, operands, floats, Gives::same, definition, nullptr, Needs::nothing, domain};
}

Formula also_complex(Formula formula, Definition definition) {
  formula.complex = definition;
  return formula;
}

Formula tunable(const char* op, Option option, Definition definition, DTypes takes = floats) {
  return {op, 1, takes, Gives::same, definition, nullptr, Needs::nothing, {}, {option}};
}

}  // namespace

Answer nearest(In p, Real value) {
  const bool fits = !std::isfinite(value) || round_to(part_of(p.dtype), value) == value;
  // The bound is a little over a half, for the reference's own rounding and for rounding through f32.
  return {value, {.ulps = fits ? 0 : 0.501L, .signed_zeros = true}};
}

Answer within(In p, Real ulps, Real value, Real mass) {
  if (!std::isfinite(value)) return {value};
  const Real size = std::isfinite(mass) ? std::max(std::abs(value), std::abs(mass)) : value;
  return {value, {.ulps = width_of(p.dtype) == 2 ? 0.5L : 0, .absolute = ulps * ulp(p.working(), size)}};
}

Answer c_function(In p, Real value, Real gpu_ulps) {
  const Answer rounded = nearest(p, value);
  if ((p.x == 0 || std::isinf(p.x) || std::isinf(p.y) || value == 0) && rounded.tolerance.ulps == 0)
    return rounded;
  Answer answer = within(p, 2 + device_ulps(gpu_ulps), value);
  answer.tolerance.signed_zeros = true;
  return answer;
}

std::vector<Formula> float_formulas() {
  return {
      also_complex(function("sqrt", root_of, positive), complex_sqrt_of),
      function(
          "rsqrt", [](In p) { return c_function(p, 1 / std::sqrt(p.x)); }, positive),
      also_complex(function("exp", [](In p) { return c_function(p, std::exp(p.x), 0.5); }), complex_exp_of),
      function("expm1", [](In p) { return c_function(p, std::expm1(p.x)); }),
      also_complex(function(
                       "log", [](In p) { return c_function(p, std::log(p.x), 0); }, positive),
                   complex_log_of),
      function("log1p", [](In p) { return c_function(p, std::log1p(p.x)); }, {-1, 8}),
      function(
          "log2", [](In p) { return c_function(p, std::log2(p.x)); }, positive),
      function(
          "log10", [](In p) { return c_function(p, std::log10(p.x)); }, positive),
      function("sin", [](In p) { return c_function(p, std::sin(p.x)); }),
      function("cos", [](In p) { return c_function(p, std::cos(p.x)); }),
      function("tan", [](In p) { return c_function(p, std::tan(p.x)); }),
      function(
          "arcsin", [](In p) { return c_function(p, std::asin(p.x)); }, unit),
      function(
          "arccos", [](In p) { return c_function(p, std::acos(p.x)); }, unit),
      function("arctan", [](In p) { return c_function(p, std::atan(p.x)); }),
      function("sinh", [](In p) { return c_function(p, std::sinh(p.x)); }),
      function("cosh", [](In p) { return c_function(p, std::cosh(p.x)); }),
      function("tanh", [](In p) { return c_function(p, std::tanh(p.x), 0.5); }, {-4, 4}),
      function("arcsinh", [](In p) { return c_function(p, std::asinh(p.x)); }),
      function("arccosh", [](In p) { return c_function(p, std::acosh(p.x)); }, {1, 9}),
      function(
          "arctanh", [](In p) { return c_function(p, std::atanh(p.x)); }, unit),
      function("erf", [](In p) { return c_function(p, std::erf(p.x)); }, {-3, 3}),
      function("erfc", [](In p) { return c_function(p, std::erfc(p.x)); }, {-2, 5}),
      function(
          "arctan2", [](In p) { return c_function(p, std::atan2(p.x, p.y)); }, {}, 2),
      function(
          "hypot", [](In p) { return c_function(p, std::hypot(p.x, p.y)); }, {}, 2),
      function(
          "log_x", [](In p) { return built(p, 5, std::log(p.x) / std::log(p.y)); }, positive, 2),
      function("logaddexp", log_of_sum, {}, 2),
      function(
          "copysign", [](In p) { return nearest(p, std::copysign(p.x, p.y)); }, {}, 2),
      function("nextafter", neighbour_of, {}, 2),
      function(
          "igamma", [](In p) { return gamma_ratio(p, lower_gamma(p.x, p.y)); }, {0.01, 12}, 2),
      function(
          "igammac", [](In p) { return gamma_ratio(p, 1 - lower_gamma(p.x, p.y)); }, {0.01, 12}, 2),

      function("sigmoid", sigmoid_of),
      function("log_sigmoid", [](In p) { return built(p, 4, -soft_plus(-p.x)); }),
      function("hard_sigmoid", [](In p) { return within(p, 1.5, clipped((p.x + 2.5L) / 5, 0, 1)); }, {-4, 4}),
      function("softplus", [](In p) { return built(p, 4, soft_plus(p.x)); }),
      function("softsign",
               [](In p) { return within(p, 1.5, std::copysign(1 / (1 + 1 / std::abs(p.x)), p.x)); }),
      function("swish", [](In p) { return gated_by_logistic(p, p.x, 0); }),
      function("mish", [](In p) { return built(p, 6, gated(p.x, std::tanh(soft_plus(p.x)))); }),
      function("gelu", gelu_of),
      function("precise_gelu", precise_gelu_of),
      function("hard_tanh", [](In p) { return Answer{clipped(p.x, -1, 1)}; }, {-2, 2}),
      function("rectified_tanh", [](In p) { return p.x <= 0 ? Answer{0} : built(p, 2, std::tanh(p.x)); }),
      function("rational_tanh", rational_tanh_of),
      tunable(
          "relu", {"cutoff", 0, 2}, [](In p) { return Answer{clipped(p.x, p.options[0], infinity)}; },
          numbers),
      tunable(
          "relu6", {"cutoff", 0, 2}, [](In p) { return Answer{clipped(p.x, p.options[0], 6)}; }, numbers),
      tunable(
          "step", {"cutoff", 0, 2}, [](In p) { return Answer{p.x > p.options[0] ? 1.0L : 0.0L}; }, numbers),
      tunable("leaky_relu", {"alpha", 0.01L, 1.3L},
              [](In p) { return nearest(p, p.x < 0 ? p.options[0] * p.x : p.x); }),
      tunable("elu", {"alpha", 1, 0.3L},
              [](In p) { return p.x < 0 ? built(p, 3, p.options[0] * std::expm1(p.x)) : Answer{p.x}; }),
      function("selu",
               [](In p) {
                 const Real unscaled = p.x > 0 ? p.x : 1.6732632423543773L * std::expm1(p.x);
                 return built(p, 4, 1.0507009873554805L * unscaled);
               }),
      function("stabilize_fp16", [](In p) { return Answer{p.x <= 0 ? 0x1p-24L : p.x}; }),
      function("stabilize", stabilized, {-4, 4}, 2),
      function("sxe_logits_smoother", smoothed, {}, 2),
      function(
          "log_poisson_loss", [](In p) { return poisson_loss(p, false); }, {}, 2),
      function(
          "log_poisson_loss_full", [](In p) { return poisson_loss(p, true); }, {0.01, 8}, 2),
      function(
          "scaled_tanh",
          [](In p) {
            return built(
                p, 5,
                p.y * std::tanh(std::isinf(p.y) ? p.step(times_limit(p.w, p.x)) : times_limit(p.w, p.x)));
          },
          {-2, 2}, 3),
      function("set_range", ranged, {}, 3),
  };
}

}  // namespace opx::test::elementwise
