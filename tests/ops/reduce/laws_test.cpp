// Every reduction, distance, scan and softmax must keep these laws over the whole range of its dtype.

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ops/reduce/formulas.hpp"
#include "opx/opx.hpp"
#include "support/targets.hpp"

namespace opx::test::reduction_laws {
namespace {

OPX_SUITE_ON_EACH_TARGET(ReductionLaws);

/// The exact result for n equal values or, for a distance, for an operand with itself.
enum class Identity : std::uint8_t { none, value, magnitude, zero, one };

struct Law {
  /// Scaling the operands by 2^k scales the result by 2^(degree * k). With no degree, the result is held to
  /// the op's definition at each scale.
  std::optional<int> degree;
  Identity identity;
  /// The result for zeros, if that is finite and doesn't depend on their number.
  std::optional<Real> of_zeros = 0;
  bool takes_negatives = true;
};

const std::map<std::string, Law> laws{
    {"sum", {1, Identity::none}},
    {"nansum", {1, Identity::none}},
    {"asum", {1, Identity::none}},
    {"prod", {{}, Identity::none}},
    {"mean", {1, Identity::value}},
    {"nanmean", {1, Identity::value}},
    {"amean", {1, Identity::magnitude}},
    {"max", {1, Identity::value}},
    {"min", {1, Identity::value}},
    {"norm1", {1, Identity::none}},
    {"norm2", {1, Identity::none}},
    {"norm_p", {1, Identity::none}},
    {"norm_max", {1, Identity::magnitude}},
    {"norm_min", {1, Identity::magnitude}},
    {"squared_norm", {2, Identity::none}},
    {"entropy", {{}, Identity::none, 0, false}},
    {"shannon_entropy", {{}, Identity::none, 0, false}},
    {"log_entropy", {{}, Identity::none, {}, false}},
    {"logsumexp", {{}, Identity::none, {}}},
    {"var", {2, Identity::zero}},
    {"stddev", {1, Identity::zero}},
    {"argmax", {0, Identity::zero}},
    {"argmin", {0, Identity::zero}},
    {"argamax", {0, Identity::zero}},
    {"argamin", {0, Identity::zero}},
    {"count", {0, Identity::none}},
    {"count_nonzero", {0, Identity::none}},
    {"count_zero", {0, Identity::zero, {}}},
    {"any", {0, Identity::one}},
    {"all", {0, Identity::one}},
    {"first_index", {0, Identity::none, -1}},
    {"last_index", {0, Identity::none, -1}},
    {"dot", {2, Identity::none}},
    {"manhattan_distance", {1, Identity::zero}},
    {"euclidean_distance", {1, Identity::zero}},
    {"cosine_similarity", {0, Identity::one}},
    {"cosine_distance", {0, Identity::zero, 1}},
    {"jaccard_distance", {0, Identity::zero, 0, false}},
    {"hamming_distance", {0, Identity::zero}},
    {"equals_with_eps", {{}, Identity::zero}},
    {"median", {1, Identity::value}},
    {"quantile", {1, Identity::value}},
    {"cumsum", {1, Identity::none}},
    {"cumprod", {{}, Identity::none}},
    {"softmax", {{}, Identity::none, {}}},
    {"log_softmax", {{}, Identity::none, {}}},
};

std::vector<OpInfo> lawful_ops() {
  const std::set<std::string> classes{"reduce",          "statistics", "index_reduce",
                                      "match_condition", "distance",   "along_axes"};
  std::vector<OpInfo> all = ops();
  std::erase_if(all, [&](const OpInfo& op) {
    return !classes.contains(op.op_class) ||
           (!std::ranges::count(op.options, "axes") && !op.name.starts_with("cum"));
  });
  return all;
}

constexpr Real norm_order = 3;
constexpr Real quantile_fraction = 0.375;

bool needs_condition(const OpInfo& op) { return op.name == "count" || op.name.ends_with("_index"); }

/// Runs the op on each row.
Array run_on_rows(const OpInfo& op, const Array& x, const Array& y) {
  Attributes attributes{{op.name.starts_with("cum") ? "axis" : "axes", 1}};
  if (needs_condition(op)) attributes["condition"] = cond::greater(0);
  if (op.name == "norm_p") attributes["p"] = static_cast<double>(norm_order);
  if (op.name == "quantile") attributes["q"] = static_cast<double>(quantile_fraction);
  return execute(op.name, op.operands.size() > 1 ? std::vector{x, y} : std::vector{x}, attributes)[0];
}

struct Wanted {
  Real value;
  Real error;
};

std::vector<Wanted> along_row(const std::string& op, DType dtype, const Values& x) {
  const Real epsilon = 40 * epsilon_of(dtype);
  if (op == "median" || op == "quantile") {
    Values sorted = x;
    std::ranges::sort(sorted);
    const Real position = (op == "median" ? 0.5L : quantile_fraction) * static_cast<Real>(x.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    return {{std::lerp(sorted[below], sorted[below + 1], position - std::floor(position)), 0}};
  }
  const Real top = std::ranges::max(x);
  Real total = 0;
  if (!op.starts_with("cum")) {
    for (const Real value : x) total += std::exp(value - top);
  }
  std::vector<Wanted> wanted;
  Real running = op == "cumprod" ? 1 : 0;
  Real mass = 0;
  for (const Real value : x) {
    if (op == "cumsum") {
      wanted.push_back({running += value, epsilon * (mass += std::abs(value))});
    } else if (op == "cumprod") {
      running *= value;
      wanted.push_back({running, epsilon * std::abs(running) * (1 + static_cast<Real>(x.size()) / 16)});
    } else {
      const Real logarithm = value - top - std::log(total);
      const Real error = epsilon * (1 + std::abs(logarithm));
      wanted.push_back(op == "softmax" ? Wanted{std::exp(logarithm), error * std::exp(logarithm)}
                                       : Wanted{logarithm, error});
    }
  }
  return wanted;
}

/// Computes the result in long double, whose range holds every step.
std::vector<Wanted> by_definition(const OpInfo& op, DType dtype, const Values& x, const Values& y) {
  if (op.op_class == "along_axes") return along_row(op.name, dtype, x);
  const reduction::Formula& formula = reduction::formula_of(op.name);
  const Answer answer =
      formula.definition({formula.result_of(dtype), x, op.operands.size() > 1 ? y : Values(),
                          formula.option_values[0], needs_condition(op) ? &above_zero() : nullptr});
  Real error = answer.tolerance.absolute;
  // The root is a power, whose exponent 1 / p is rounded.
  if (op.name == "norm_p") error *= dtype == DType::f64 ? 8 : 2;
  return {{answer.value.real(), error}};
}

bool agrees(DType dtype, Real actual, Wanted wanted) {
  return fits(dtype, actual, wanted.value, {.ulps = 1, .absolute = floats.has(dtype) ? wanted.error : 0});
}

Array table_of(DType dtype, const std::vector<Values>& rows, Order order) {
  std::vector<double> values;
  for (const Values& row : rows) values.insert(values.end(), row.begin(), row.end());
  return array(values, {rows.size(), rows[0].size()}).astype(dtype).copy(order);
}

/// Draws multiples of 1/64 below 1, so that scaling them is exact far into the subnormals. With negatives,
/// the later half nearly cancels the earlier.
Values drawn_row(Random& random, std::size_t length, bool with_negatives) {
  Values row(length);
  for (Real& value : row) value = static_cast<Real>(33 + random.below(31)) / 64;
  for (std::size_t i = 0; with_negatives && i < (length - 1) / 2; ++i) row[length - 1 - i] = -row[i];
  return row;
}

/// Returns exponents at both ends of the range, where squares and cubes leave it, and some random ones.
std::vector<int> exponents_of(Random& random, DType dtype) {
  const int lowest = std::ilogb(ulp(dtype, 0)) + 6;
  const int highest = std::ilogb(format_of(dtype).highest) + 1;
  std::vector<int> exponents{lowest,          lowest / 2 - 4, lowest / 2,  lowest / 3, 0,
                             highest / 2 - 2, highest / 2,    highest - 4, highest};
  while (exponents.size() < 18)
    exponents.push_back(lowest + static_cast<int>(random.below(highest - lowest)));
  return exponents;
}

/// A product's factors are scaled up and then down, in runs short enough for long double.
Values scaled_row(const OpInfo& op, Values row, int exponent, DType dtype) {
  const bool multiplies = op.name.ends_with("prod");
  const int reach = std::ilogb(format_of(dtype).highest) - 1;
  const std::size_t run = std::min<std::size_t>(row.size() / 2, 12);
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (!multiplies) {
      row[i] = std::ldexp(row[i], exponent);
    } else {
      const int sign = i < run ? 1 : i < 2 * run ? -1 : 0;
      row[i] = std::ldexp(row[i], sign * std::clamp(exponent, -reach, reach) + (i % 5 < 2 ? 1 : 0));
    }
  }
  return row;
}

void expect_scaling(const OpInfo& op, DType dtype, std::size_t length, bool with_negatives, Random& random) {
  const Law& law = laws.at(op.name);
  const Values x = drawn_row(random, length, with_negatives);
  const Values y = drawn_row(random, length, false);
  const std::vector<Wanted> unscaled = by_definition(op, dtype, x, y);
  const std::vector<int> exponents = exponents_of(random, dtype);
  std::vector<Values> xs;
  std::vector<Values> ys;
  std::vector<Wanted> wanted;
  for (const int exponent : exponents) {
    xs.push_back(scaled_row(op, x, exponent, dtype));
    ys.push_back(op.operands.size() > 1 ? scaled_row(op, y, exponent, dtype) : Values{0});
    const int shift = law.degree.value_or(0) * exponent;
    for (const Wanted each : law.degree ? unscaled : by_definition(op, dtype, xs.back(), ys.back()))
      wanted.push_back({std::ldexp(each.value, shift), std::ldexp(each.error, shift)});
  }
  for (const Order order : {Order::c, Order::f}) {
    const Array result = run_on_rows(op, table_of(dtype, xs, order), table_of(dtype, ys, order));
    const std::vector<double> actual = result.to_vector<double>();
    ASSERT_EQ(actual.size(), wanted.size()) << op.name;
    for (std::size_t i = 0; i < actual.size(); ++i) {
      ASSERT_TRUE(agrees(result.dtype(), actual[i], wanted[i]))
          << op.name << " of " << length << " " << dtype << " times 2^" << exponents[i / unscaled.size()]
          << (order == Order::c ? " along" : " across") << " is " << actual[i] << ", not " << wanted[i].value;
    }
  }
}

TEST(ReductionLawTable, HasEveryOp) {
  std::set<std::string> names;
  for (const OpInfo& op : lawful_ops()) {
    EXPECT_TRUE(laws.contains(op.name)) << "State the law of " << op.name << " in this file.";
    names.insert(op.name);
  }
  for (const auto& [name, law] : laws) EXPECT_TRUE(names.contains(name)) << name;
}

TEST_P(ReductionLaws, ScalingByAPowerOfTwoScalesTheResultUpToTheEndsOfTheRange) {
  Random random(1);
  for (const OpInfo& op : lawful_ops()) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      for (const std::size_t length : {3, 21, 150}) {
        expect_scaling(op, dtype, length, false, random);
        if (laws.at(op.name).takes_negatives) expect_scaling(op, dtype, length, true, random);
      }
      if (laws.at(op.name).degree > 0 && op.op_class != "along_axes")
        expect_scaling(op, dtype, 1100, true, random);
    }
  }
}

TEST_P(ReductionLaws, EqualValuesAndAnOperandWithItselfGiveTheirIdentitiesExactly) {
  Random random(2);
  for (const OpInfo& op : lawful_ops()) {
    const Law& law = laws.at(op.name);
    if (law.identity == Identity::none) continue;
    for (const DType dtype : {DType::f32, DType::f64}) {
      for (const std::size_t length : {3, 50, 333}) {
        std::vector<Values> rows;
        for (const int exponent : exponents_of(random, dtype)) {
          const Real sign = law.takes_negatives && random.coin() ? -1 : 1;
          const auto draw = [&] {
            return round_to(dtype, sign * std::ldexp(Real{random.uniform(0.5, 0.99)}, exponent));
          };
          rows.emplace_back(length, draw());
          if (op.operands.size() > 1) std::ranges::generate(rows.back(), draw);
        }
        for (const Order order : {Order::c, Order::f}) {
          const Array x = table_of(dtype, rows, order);
          const std::vector<double> actual = run_on_rows(op, x, x).to_vector<double>();
          for (std::size_t i = 0; i < rows.size(); ++i) {
            const Real wanted = law.identity == Identity::value       ? rows[i][0]
                                : law.identity == Identity::magnitude ? std::abs(rows[i][0])
                                : law.identity == Identity::one       ? 1
                                                                      : 0;
            ASSERT_TRUE(actual[i] == wanted && std::signbit(actual[i]) == std::signbit(wanted))
                << op.name << " of " << length << " " << dtype << " from " << rows[i][0] << " is off by "
                << actual[i] - wanted;
          }
        }
      }
    }
  }
}

TEST_P(ReductionLaws, ZerosGiveTheLimitOrTheConvention) {
  for (const OpInfo& op : lawful_ops()) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      for (const Order order : {Order::c, Order::f}) {
        const Array x = zeros({18, 21}, {.dtype = dtype, .order = order});
        const std::optional<Real> stated = laws.at(op.name).of_zeros;
        const Wanted wanted =
            stated ? Wanted{*stated, 0} : by_definition(op, dtype, Values(21), Values(21))[0];
        const Array result = run_on_rows(op, x, x);
        for (const double actual : result.to_vector<double>()) {
          ASSERT_TRUE(stated ? actual == wanted.value && std::signbit(actual) == std::signbit(wanted.value)
                             : agrees(result.dtype(), actual, wanted))
              << op.name << " of " << dtype << " is " << actual;
        }
      }
    }
  }
}

}  // namespace
}  // namespace opx::test::reduction_laws
