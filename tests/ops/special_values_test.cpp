// These tests cover NaN, infinities, zeros, subnormals, the ends of each range, and the float functions' ULP.

#include <cmath>

#include "ops/reduce/formulas.hpp"
#include "support/sweep/op_call.hpp"
#include "support/sweep/ulp_survey.hpp"
#include "support/targets.hpp"

namespace opx::test::special {
namespace {

using elementwise::Needs;

OPX_SUITE_ON_EACH_TARGET(SpecialValues);

std::vector<Value> specials_of(DType dtype, int operands) {
  if (complexes.has(dtype)) {
    const Values parts{0, -0.0L, 1.5, -2, infinity, -infinity, not_a_number};
    std::vector<Value> values;
    for (std::size_t i = 0; i < parts.size() * parts.size(); i += operands == 3 ? 5 : 1) {
      values.emplace_back(parts[i / parts.size()], parts[i % parts.size()]);
    }
    return values;
  }
  const Format& format = format_of(dtype);
  Values values = edge_values(dtype);
  if (operands == 3 && dtype != DType::boolean) {
    values = {0, 1, 3, format.lowest, format.highest};
    if (format.is_float)
      values.insert(values.end(), {-0.0L, -0.5L, ulp(dtype, 0), infinity, -infinity, not_a_number});
  } else if (operands == 1 && format.is_float) {
    // Rounding to a whole number tends to go wrong at these values.
    const Real whole = std::ldexp(1.0L, format.digits - 1);
    for (const Real value :
         {0.5L - ulp(dtype, 0.25L), 1.5L, 2.5L, 6.0L, 100.0L, whole - 0.5L, whole + 1, 2 * whole - 1}) {
      values.insert(values.end(), {value, -value});
    }
  } else if (integers.has(dtype)) {
    for (const Real offset : {-1, 0, 1}) values.push_back(8 * format.bytes + offset);
  }
  return {values.begin(), values.end()};
}

/// Returns operands that hold every combination of the lists' values.
std::vector<Tensor> crossed(std::vector<Tensor> lists) {
  Shape shape;
  for (const Tensor& list : lists) shape.push_back(std::ssize(list.values));
  for (std::size_t place = 0; place < lists.size(); ++place) {
    lists[place].shape = Shape(lists.size(), 1);
    lists[place].shape[place] = shape[place];
    lists[place] = lists[place].broadcast_to(shape);
  }
  return lists;
}

void check_elementwise(int operands, DTypes dtypes) {
  for (const elementwise::Formula& formula : elementwise::all_formulas()) {
    for (const DType dtype : dtypes.members()) {
      if (formula.operands != operands || !formula.dtypes().has(dtype)) continue;
      std::vector<Tensor> lists(operands, {dtype, {}, specials_of(dtype, operands)});
      if (formula.needs == Needs::mask) lists[0] = {DType::boolean, {}, {0, 1}};
      if (integers.has(dtype) && (formula.needs == Needs::divisor || formula.needs == Needs::exponent)) {
        std::erase_if(lists[1].values, [&](Value y) {
          return formula.needs == Needs::divisor ? y.real() == 0 : y.real() < 0;
        });
      }
      Trial trial(formula.op, dtype);
      check_on(trial, formula, crossed(lists));
      if (!formula.options.empty()) check_on(trial, formula, crossed(lists), {.other_options = true});
    }
  }
}

TEST_P(SpecialValues, GiveTheDefinedResultInEveryTransform) { check_elementwise(1, every_dtype); }
TEST_P(SpecialValues, OfFloatsGiveItInEveryPairwiseOp) { check_elementwise(2, floats | complexes); }
TEST_P(SpecialValues, OfIntegersGiveItInEveryPairwiseOp) { check_elementwise(2, booleans | integers); }
TEST_P(SpecialValues, GiveItInEveryOpOfThreeOperands) { check_elementwise(3, every_dtype); }

// Each row has two special values: alone, or among ordinary ones, where whole vectors meet them.
std::vector<Tensor> special_rows(DType dtype, std::int64_t length, bool second_operand) {
  // Products of the largest floats overflow or not by the order of the arithmetic.
  const Values specials = floats.has(dtype)
                              ? Values{not_a_number, infinity, -infinity, 0, -0.0L, 0.5, -0.5, -2}
                              : edge_values(dtype);
  std::vector<Tensor> rows(second_operand ? 2 : 1,
                           {dtype, {std::ssize(specials) * std::ssize(specials), length}});
  for (const Real first : specials) {
    for (const Real second : specials) {
      const std::size_t start = rows[0].values.size();
      for (Tensor& operand : rows) operand.values.resize(start + length, 1);
      rows[0].values[start] = first;
      rows.back().values[start + (second_operand ? 0 : length - 1)] = second;
    }
  }
  return rows;
}

TEST_P(SpecialValues, GiveItInEveryReduction) {
  for (const reduction::Formula& formula : reduction::all_formulas()) {
    for (const DType dtype : {DType::f32, DType::f64, DType::i8, DType::i64, DType::u64}) {
      // Wide integers that are made floats first lose what tells their neighbours apart.
      const bool made_floats =
          formula.gives == reduction::Gives::real && formula.data != reduction::Data::ties;
      if (!formula.takes.has(dtype) || (made_floats && (dtype == DType::i64 || dtype == DType::u64)))
        continue;
      for (const std::int64_t length : {2, 19}) {
        Trial trial(formula.op, dtype, length == 2 ? Form::strided : Form::contiguous);
        check_on(trial, formula,
                 special_rows(dtype, length, formula.needs == reduction::Needs::second_operand),
                 {.axes = Shape{1}});
      }
    }
  }
}

TEST_P(SpecialValues, SoftmaxAndLogsumexpDoNotOverflowWhereTheResultIsFinite) {
  for (const DType dtype : floats.members()) {
    const Real highest = format_of(dtype).highest;
    Tensor x = special_rows(dtype, 19, false)[0];
    for (const Real centre : {highest, -highest, 1000.0L, -1000.0L, 88.0L, -103.0L}) {
      for (const Real spacing : {0.0L, 0.25L, 40.0L, highest / 20}) {
        for (int i = 0; i < 19; ++i)
          x.values.emplace_back(round_to(dtype, centre - std::copysign(spacing, centre) * (i * 7 % 19)));
        ++x.shape[0];
      }
    }
    for (const Form form : {Form::contiguous, Form::strided}) {
      for (const char* op : {"softmax", "log_softmax", "logsumexp"}) {
        Trial trial(op, dtype, form);
        const reduction::Usage rows{.axes = Shape{1}};
        trial.op == "logsumexp" ? check_on(trial, reduction::formula_of(op), {x}, rows)
                                : check_softmax_on(trial, x, rows);
      }
    }
  }
}

TEST_P(SpecialValues, ALogProbabilityNearZeroKeepsItsDigits) {
  for (const auto& [dtype, margin] : {std::pair{DType::f32, 18.0L}, {DType::f64, 40.0L}}) {
    const Real tiny = std::log1p(2 * std::exp(-margin));
    const Tensor x{dtype, {3}, {-margin, 0, -margin}};
    Trial softmax("log_softmax", dtype);
    softmax.expect(softmax.run({softmax.place(x)}).at(0),
                   {dtype, {3}, {-margin - tiny, -tiny, -margin - tiny}}, {.ulps = 8});
    Trial total("logsumexp", dtype);
    total.expect(total.run({total.place(x)}).at(0), {dtype, {}, {tiny}}, {.ulps = 8});
  }
}

TEST_P(SpecialValues, ComplexDivisionAndMagnitudeDoNotOverflowOrVanishNeedlessly) {
  for (const DType dtype : complexes.members()) {
    const Format& format = format_of(part_of(dtype));
    for (const int exponent : {-format.min_exponent - 8, format.min_exponent + 8}) {
      Trial trial("divide", dtype);
      std::vector<Tensor> operands{trial.draw({67}), trial.draw({67})};
      for (Tensor& operand : operands) {
        for (Value& value : operand.values)
          value = Value(std::round(value.real()), std::ceil(value.imag() + 9)) * std::ldexp(1.0L, exponent);
      }
      check_on(trial, elementwise::formula_of("divide"), operands);
      for (const char* op : {"abs", "reciprocal", "angle"}) {
        Trial other(op, dtype);
        check_on(other, elementwise::formula_of(op), {operands[0]});
      }
    }
  }
}

TEST_P(SpecialValues, IncompleteGammaIsRightForLargeAndSmallParameters) {
  std::vector<Tensor> operands(2, {DType::f64});
  for (const double a : {1e-9, 1e-3, 0.5, 1.0, 7.0, 19.5, 60.0, 300.0, 2500.0, 1e4, 1e5}) {
    for (const double deviations : {-9.0, -3.0, -1.0, -0.1, 0.0, 0.01, 0.5, 1.0, 4.0, 9.0}) {
      operands[0].values.emplace_back(a);
      operands[1].values.emplace_back(std::abs(a + deviations * std::sqrt(a + 1)));
    }
  }
  for (Tensor& operand : operands) operand.shape = {std::ssize(operand.values)};
  for (const char* op : {"igamma", "igammac"}) {
    Trial trial(op, DType::f64);
    check_on(trial, elementwise::formula_of(op), operands);
  }
}

TEST_P(SpecialValues, FloatFunctionsKeepTheirUlpsOverAllExponentsAndHardSpots) {
  for (const elementwise::Formula* const formula : elementwise::surveyed_formulas()) {
    for (const DType dtype : {DType::f32, DType::f64})
      EXPECT_EQ(survey_samples(*formula, dtype, 4608, 1).fault, "");
  }
}

constexpr std::array common_functions{"sqrt", "exp", "log", "tanh", "sigmoid"};

TEST_P(SpecialValues, CommonFunctionsKeepTheirUlpsAcrossTheirRange) {
  for (const DType dtype : wide_floats) {
    for (const char* name : common_functions)
      EXPECT_EQ(survey_samples(elementwise::formula_of(name), dtype, 120000, 2).fault, "");
  }
}

TEST_P(SpecialValues, CommonFunctionsKeepTheirUlpsWhereTheyOverflowVanishOrSaturate) {
  for (const DType dtype : wide_floats) {
    const Format& format = format_of(dtype);
    const Real least = ulp(dtype, 0);
    const Real normal = std::ldexp(1.0L, format.min_exponent);
    const Real saturation = std::log(ulp(dtype, 0.5L) / 2);
    Values values;
    for (const Real point :
         {std::log(format.highest), std::log(format.highest / 2), std::log(normal), std::log(least),
          std::log(least / 2), saturation, saturation / 2, std::log(2.0L) / 2, std::sqrt(0.5L),
          std::sqrt(2.0L), 1.0L, 0.0L, normal, format.highest}) {
      for (const Real sign : {1, -1}) {
        for (int step = -100; step <= 100; ++step) values.push_back(sign * point + step * ulp(dtype, point));
      }
    }
    const View x = vector_of(dtype, values);
    for (const char* name : common_functions) EXPECT_TRUE(agrees({name, {x}})) << dtype;
  }
}

TEST_P(SpecialValues, AnEdgeValueIsRightAmongOrdinaryOnesAndLeavesThemAlone) {
  constexpr std::int64_t length = 79;
  for (const DType dtype : wide_floats) {
    for (const char* name : common_functions) {
      for (const Real edge : edge_values(dtype)) {
        for (const std::int64_t position : {0, 13, 38, 63, 78}) {
          Values values(length, 1.25);
          values[position] = edge;
          ASSERT_TRUE(agrees({name, {vector_of(dtype, values)}}));
        }
      }
    }
  }
}

TEST_P(SpecialValues, TransformsAreRightForEvery16BitFloat) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    Values values;
    for (std::uint64_t bits = 0; bits < 65536; ++bits) values.push_back(from_bits(dtype, bits));
    const View x = vector_of(dtype, values);
    for (const std::string& op : typical_elementwise_ops()) {
      if (arity(op) == 1) {
        EXPECT_TRUE(agrees({op, {x}}));
      }
    }
  }
}

}  // namespace
}  // namespace opx::test::special
