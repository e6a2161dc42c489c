#include "support/sweep/ulp_survey.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <sstream>

#include "opx/config.hpp"

namespace opx::test::elementwise {
namespace {

constexpr Real half_pi = std::numbers::pi_v<Real> / 2;

/// These lie nearer to a multiple of pi / 2 than their neighbours of that size do, by continued fractions.
Values hardest_angles(DType dtype) {
  if (dtype == DType::f32)
    return {16367173 * 0x1p72L, 0x1.628d4cp40, 0x1.184b06p30, 0x1.f6a7ap2, 0x1.921fb6p0};
  return {6381956970095103 * 0x1p797L, 0x1.4c96c11134d36p577, 0x1.6e8d778c94d66p794, 0x1.4117573397d42p939,
          0x1.bb23eaa3db16dp38,        0x1.5c9508c58aafap32,  0x1.67e57cdd4dc54p15,  0x1.065c829d68730p39};
}

class Sampler {
 public:
  static constexpr int kinds = 9;

  Sampler(DType dtype, std::uint64_t seed) : dtype_(dtype), format_(format_of(dtype)), random_(seed) {
    const Real least = ulp(dtype, 0);
    const Real normal = std::ldexp(1.0L, format_.min_exponent);
    const Real epsilon = epsilon_of(dtype);
    reach_ = -1.02L * std::log(least);
    // At these points methods change, or results cancel, saturate, vanish or overflow.
    spots_ = {0.5,
              1,
              1,
              1,
              2,
              2.5,
              3,
              6,
              10,
              std::sqrt(0.5L),
              std::sqrt(2.0L),
              std::log(2.0L),
              std::log(2.0L) / 2,
              half_pi / 2};
    for (const Real edge : {least, normal, epsilon, format_.highest / 2, format_.highest}) {
      const Real logarithm = std::abs(std::log(edge));
      spots_.insert(spots_.end(), {edge, std::sqrt(edge), std::cbrt(edge), logarithm, logarithm / 2,
                                   logarithm + std::log(2.0L), std::sqrt(logarithm)});
    }
  }

  Real operand(int kind) {
    switch (kind) {
      case 0: return from_bits(dtype_, random_.bits());
      case 1: return sign() * std::exp2(between(-format_.digits - 4, 12));
      case 2: return between(-1, 1);
      case 3: return between(-6, 6);
      case 4: return between(-30, 30);
      case 5: return between(-reach_, reach_);
      case 6: return sign() * half_pi * std::floor(std::exp2(between(0, 50)));
      default:
        return sign() * random_.pick(spots_) * (1 + sign() * std::exp2(between(-format_.digits - 4, -2)));
    }
  }

  /// Draws a second operand, mostly such that the result is neither trivial nor out of range.
  Real partner(Real x, bool is_exponent) {
    if (random_.one_in(4)) return operand(static_cast<int>(random_.below(kinds)));
    if (!is_exponent)
      return sign() * x * std::exp2(between(-1, 1) * (random_.one_in(2) ? 2 : format_.digits));
    const Real exponent = between(-reach_, reach_) / std::log(std::abs(x));
    return x < 0 ? std::round(exponent) : exponent;
  }

 private:
  Real between(Real low, Real high) {
    return low + static_cast<Real>(random_.bits()) * 0x1p-64L * (high - low);
  }
  Real sign() { return random_.one_in(2) ? 1 : -1; }

  DType dtype_;
  Format format_;
  Random random_;
  Real reach_ = 0;
  Values spots_;
};

Real error_in_ulps(DType dtype, Real got, Real wanted) {
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) && std::isnan(wanted) ? 0 : infinity;
  if (std::isinf(got) && got == round_to(dtype, wanted)) return 0;
  if (std::isinf(wanted)) return infinity;
  // An overflow counts as the power of two that it stands for.
  const Real highest = format_of(dtype).highest;
  if (std::isinf(got)) got = std::copysign(highest + ulp(dtype, highest), got);
  return std::abs(got - wanted) / ulp(dtype, wanted);
}

Survey survey_of(const Formula& formula, DType dtype, const Values& x, const Values& y) {
  std::vector<Array> operands{vector_of(dtype, x).array()};
  if (formula.operands == 2) operands.push_back(vector_of(dtype, y).array());
  const Values results = values_of(execute(formula.op, operands).at(0));

  Survey survey;
  Point point{dtype};
  for (std::size_t i = 0; i < formula.options.size(); ++i)
    point.options.at(i) = round_to(dtype, formula.options[i].usual);
  for (std::size_t i = 0; i < x.size(); ++i) {
    point.x = x[i];
    point.y = y.empty() ? 0 : y[i];
    const Answer answer = formula.real(point);
    const Real error = error_in_ulps(dtype, results[i], answer.value.real());
    if (error > survey.worst_ulps) survey = {error, point.x, point.y, survey.fault};
    if (!survey.fault.empty() || fits(dtype, results[i], answer.value, answer.tolerance)) continue;
    std::ostringstream text;
    text.precision(17);
    text << formula.op << " of " << dtype << ' ' << point.x;
    if (!y.empty()) text << " and " << point.y;
    survey.fault = text.str() + ": " + mismatch(dtype, results[i], answer.value, answer.tolerance);
  }
  return survey;
}

}  // namespace

void Survey::merge(const Survey& other) {
  if (fault.empty()) fault = other.fault;
  if (other.worst_ulps > worst_ulps) *this = {other.worst_ulps, other.worst_x, other.worst_y, fault};
}

std::vector<const Formula*> surveyed_formulas() {
  std::vector<const Formula*> found;
  for (const Formula& formula : all_formulas()) {
    if (formula.operands == 1 && formula.takes.has(DType::f32) && formula.gives != Gives::mask)
      found.push_back(&formula);
  }
  for (const char* op : {"power", "arctan2", "hypot"}) found.push_back(&formula_of(op));
  return found;
}

Survey survey_samples(const Formula& formula, DType dtype, std::int64_t count, std::uint64_t seed) {
  Sampler sampler(dtype, seed);
  const bool is_power = formula.op == std::string("power");
  Values x;
  Values y;
  for (std::int64_t i = 0; i < count; ++i) {
    // Runs of one kind keep whole vectors on a fast path; every other run mixes the kinds.
    const std::int64_t run = i / 64;
    x.push_back(
        round_to(dtype, sampler.operand(static_cast<int>((run % 2 == 0 ? run / 2 : i) % Sampler::kinds))));
    if (formula.operands == 2) y.push_back(round_to(dtype, sampler.partner(x.back(), is_power)));
  }
  // A GPU's functions are NVIDIA's; the fake CUDA's are the C library's, which may be far off at these.
  for (const Real angle : default_device() == Device::cpu() && y.empty() ? hardest_angles(dtype) : Values()) {
    x.insert(x.end(), {angle, -2 * angle});
  }
  return survey_of(formula, dtype, x, y);
}

Survey survey_every_f32(const Formula& formula, std::uint32_t upper_bits) {
  Values x;
  for (std::uint32_t lower = 0; lower < 65536; ++lower)
    x.push_back(from_bits(DType::f32, upper_bits << 16U | lower));
  return survey_of(formula, DType::f32, x, {});
}

}  // namespace opx::test::elementwise
