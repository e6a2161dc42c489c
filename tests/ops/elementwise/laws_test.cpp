// Elementwise and random ops must keep scaling laws and exact identities up to the ends of the range.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <sstream>

#include "ops/elementwise/formulas.hpp"
#include "support/sweep/binades.hpp"
#include "support/targets.hpp"

namespace opx::test::elementwise_laws {
namespace {

OPX_SUITE_ON_EACH_TARGET(ElementwiseLaws);

constexpr std::int64_t sample_count = 203;

std::vector<std::string> words_of(const char* text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// Returns the op's float and complex dtypes but f16. The GPU skips bf16 too, which shares f32's formulas.
std::vector<DType> inexact_dtypes_of(const std::string& op) {
  static const std::vector<OpInfo> table = ops();
  const auto row = std::ranges::find(table, op, &OpInfo::name);
  if (row == table.end()) throw std::logic_error("There is no op " + op);
  std::vector<DType> found;
  std::ranges::copy_if(row->dtypes, std::back_inserter(found), [](DType dtype) {
    return (floats | complexes).has(dtype) && dtype != DType::f16 && !(dtype == DType::bf16 && on_gpu());
  });
  return found;
}

/// Scaling operand i by 2^(k * degrees[i]) scales the result by 2^(k * result).
struct Scaling {
  const char* ops;
  std::vector<int> degrees;
  int result;
  /// The error allowed to an op that switches methods near the ends of the range.
  Real ulps = 0;
  Attributes options{};
};

std::vector<Scaling> scalings() {
  return {
      {"negative conj real imag relu nan_to_num", {1}, 1},
      {"leaky_relu", {1}, 1, 0, {{"alpha", 0.3}}},
      {"abs", {1}, 1, 2},
      {"sign step isnan isinf isfinite is_inf_or_nan is_positive is_negative signbit logical_not", {1}, 0},
      {"angle", {1}, 0, 2},
      {"square", {1}, 2},
      {"cube", {1}, 3},
      {"reciprocal", {1}, -1},
      {"sqrt", {2}, 1},
      {"rsqrt", {2}, -1},
      {"add subtract maximum minimum amax_pairwise amin_pairwise remainder fmod ieee_remainder replace_nans",
       {1, 1},
       1},
      {"copysign", {1, 1}, 1},
      {"hypot", {1, 1}, 1, 2},
      {"axpy", {1, 1}, 1, 0, {{"alpha", 2.5}}},
      {"multiply", {1, 1}, 2},
      {"multiply divide safe_divide divide_no_nan", {1, 0}, 1},
      {"divide safe_divide divide_no_nan", {0, 1}, -1},
      {"divide safe_divide divide_no_nan floor_divide truncate_div relative_error", {1, 1}, 0},
      {"equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor", {1, 1}, 0},
      {"arctan2", {1, 1}, 0, 2},
      {"squared_subtract", {1, 1}, 2},
      {"isclose", {1, 1}, 0, 0, {{"rtol", 1}, {"atol", 0}}},
      {"binary_relative_error binary_minimum_absolute_relative_error", {1, 1}, 0, 0, {{"threshold", 0.5}}},
      {"stabilize", {1, -1}, 1},
      {"clip", {1, 1, 1}, 1},
      {"affine", {1, 0, 1}, 1},
      {"affine", {1, -1, 0}, 0},
      {"scaled_tanh", {0, 1, 0}, 1},
      {"scaled_tanh", {1, 0, -1}, 0},
      {"dropout dropout_inverted", {1}, 1, 0, {{"keep", 0.7}, {"seed", 1}}},
      {"probabilistic_merge", {1, 1}, 1, 0, {{"seed", 1}}},
  };
}

/// These ops have no scaling law, so they are checked only against their definitions in `long double`.
constexpr const char* by_definition =
    "one_minus times_one_minus floor ceil trunc rint round round_half_away power exp expm1 log log1p log2 "
    "log10 sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh erf erfc log_x igamma "
    "igammac sigmoid log_sigmoid hard_sigmoid softplus softsign swish mish gelu precise_gelu hard_tanh "
    "rectified_tanh rational_tanh relu6 elu selu stabilize_fp16 sxe_logits_smoother log_poisson_loss "
    "log_poisson_loss_full set_range epsilon logaddexp nextafter";

/// Scaling all of these options by 2^k scales the draws by that.
struct DrawScaling {
  const char* op;
  std::vector<std::pair<const char*, double>> scaled;
  Attributes options{};
};

std::vector<DrawScaling> draw_scalings() {
  return {
      {"uniform", {{"low", -1.5}, {"high", 1.75}}},          {"normal", {{"loc", -1.75}, {"scale", 1.5}}},
      {"truncated_normal", {{"loc", 1.75}, {"scale", 1.5}}}, {"exponential", {{"scale", 1.5}}},
      {"gamma", {{"scale", 1.5}}, {{"alpha", 0.5}}},         {"alpha_dropout", {{"a", 1.5}, {"b", -1.75}}}};
}

/// These only pick among their operands, or count; and `lognormal` is the `exp` of `normal`'s draws.
constexpr const char* exempt = "where replace_where assign_if choice bernoulli binomial poisson lognormal";

TEST(ElementwiseLawTable, HasALawOrAnExemptionForEachFloatOp) {
  std::set<std::string> stated;
  const auto state = [&](const char* names) {
    for (const std::string& name : words_of(names)) stated.insert(name);
  };
  for (const Scaling& law : scalings()) state(law.ops);
  for (const DrawScaling& law : draw_scalings()) state(law.op);
  state(by_definition);
  state(exempt);
  for (const OpInfo& op : ops()) {
    const bool is_subject =
        op.op_class == "transform" || op.op_class == "pairwise" || op.op_class == "random";
    const bool has_law = stated.erase(op.name) > 0;
    if (!is_subject || std::ranges::count(op.dtypes, DType::f64) == 0) continue;
    EXPECT_TRUE(has_law) << op.name << " needs a law or an exemption in this file";
  }
  EXPECT_EQ(stated, std::set<std::string>()) << "are no ops";
}

Value scaled(Value value, int exponent) {
  return {std::ldexp(value.real(), exponent), std::ldexp(value.imag(), exponent)};
}

bool is_held(DType dtype, Value value) {
  return round_to(part_of(dtype), value.real()) == value.real() &&
         round_to(part_of(dtype), value.imag()) == value.imag();
}

void explain_by(Trial& trial, const std::vector<Tensor>& operands) {
  trial.explain = [&operands](std::size_t i) {
    std::ostringstream text;
    text << std::hexfloat << "from";
    for (const Tensor& operand : operands) text << ' ' << operand.values[i];
    return text.str();
  };
}

Array run_on(Trial& trial, const std::vector<Tensor>& operands, const Attributes& options) {
  std::vector<Array> arrays;
  arrays.reserve(operands.size());
  for (const Tensor& operand : operands) arrays.push_back(trial.place(operand));
  return trial.run(arrays, options).at(0);
}

void check_scaling(const std::string& op, DType dtype, const Scaling& law) {
  Trial trial(op, dtype);
  // These have few digits, so that they stay exact far into the subnormals.
  std::vector<Tensor> operands;
  for (std::size_t place = 0; place < law.degrees.size(); ++place) {
    operands.push_back(trial.draw({sample_count}, {-64, 64}));
    for (Value& value : operands.back().values)
      value = Value(std::round(value.real()), std::round(value.imag())) / 32.0L;
  }
  Tensor wanted = read(run_on(trial, operands, law.options));

  const DType part = part_of(dtype);
  std::vector<Tolerance> tolerances;
  int far_out = 0;
  for (std::size_t i = 0; i < wanted.values.size(); ++i) {
    // Either the operands or the result go to the ends.
    int k = any_exponent(trial, i % 2 == 0 ? std::max(law.degrees[0], 1) : std::max(std::abs(law.result), 1));
    for (std::size_t place = 0; place < operands.size(); ++place) {
      if (!is_held(dtype, scaled(operands[place].values[i], k * law.degrees[place]))) k = 0;
    }
    far_out += std::abs(k) > 30 ? 1 : 0;
    for (std::size_t place = 0; place < operands.size(); ++place)
      operands[place].values[i] = scaled(operands[place].values[i], k * law.degrees[place]);
    wanted.values[i] = scaled(wanted.values[i], k * law.result);
    // Each step's result may be rounded to a subnormal, and a bf16 result was rounded before it was scaled.
    const bool rounds = law.result != 0 || complexes.has(wanted.dtype);
    tolerances.push_back(
        {.ulps = complexes.has(wanted.dtype) ? 4 : law.ulps, .absolute = rounds ? 2 * ulp(part, 0) : 0});
  }
  trial.expect(far_out > sample_count / 5, "many elements are scaled far");
  explain_by(trial, operands);
  trial.expect_each(run_on(trial, operands, law.options), wanted, tolerances);
}

TEST_P(ElementwiseLaws, ScalingTheOperandsScalesTheResult) {
  for (const Scaling& law : scalings()) {
    for (const std::string& op : words_of(law.ops)) {
      for (const DType dtype : inexact_dtypes_of(op)) check_scaling(op, dtype, law);
    }
  }
}

TEST_P(ElementwiseLaws, ScalingTheParametersScalesTheDraws) {
  for (const DrawScaling& law : draw_scalings()) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      Trial trial(law.op, dtype);
      const Tensor x = trial.draw({sample_count}, {-3, 3});
      const auto draw = [&](int k) {
        Attributes options = law.options;
        options["seed"] = 1;
        for (const auto& [name, value] : law.scaled) options[name] = std::ldexp(value, k);
        if (trial.op == "alpha_dropout") return run_on(trial, {x}, options);
        options.insert({{"shape", Dims{sample_count}}, {"dtype", dtype}});
        return run_on(trial, {}, options);
      };
      const Tensor unscaled = read(draw(0));
      const int least = format_of(dtype).min_exponent;
      for (const int k : {1 - least, -least, 40, -40, least, least - 10}) {
        Tensor wanted = unscaled;
        for (Value& value : wanted.values) value = scaled(value, k);
        trial.note = "scaled by 2^" + std::to_string(k);
        trial.expect(draw(k), wanted, {.absolute = 2 * ulp(dtype, 0)});
      }
    }
  }
}

TEST_P(ElementwiseLaws, EveryOpAgreesWithItsDefinitionInAllBinades) {
  for (const elementwise::Formula& formula : elementwise::all_formulas()) {
    if (formula.needs == elementwise::Needs::mask) continue;
    for (const DType dtype : inexact_dtypes_of(formula.op)) {
      Trial trial(formula.op, dtype);
      std::vector<Tensor> operands;
      operands.reserve(formula.operands);
      for (int place = 0; place < formula.operands; ++place)
        operands.push_back(from_all_binades(trial, formula.operands * sample_count));
      check_on(trial, formula, operands, {.other_options = true});
    }
  }
}

/// Operands and results are written as "x", "-x", "|x|", or a number.
struct Identity {
  const char* ops;
  const char* operands;
  const char* result;
  Attributes options{};
};

std::vector<Identity> identities() {
  return {
      {"subtract squared_subtract remainder fmod ieee_remainder relative_error binary_relative_error "
       "binary_minimum_absolute_relative_error not_equal less greater logical_xor",
       "x x", "0"},
      {"divide floor_divide truncate_div safe_divide divide_no_nan equal less_equal greater_equal", "x x",
       "1"},
      {"isclose", "x x", "1", {{"rtol", 0}, {"atol", 0}}},
      {"epsilon", "x x", "1", {{"eps", 0}}},
      {"maximum minimum amax_pairwise amin_pairwise replace_nans copysign nextafter", "x x", "x"},
      {"clip set_range", "x x x", "x"},
      {"add", "x -x", "0"},
      {"axpy", "x x", "0", {{"alpha", -1}}},
      {"axpy", "x -x", "x", {{"alpha", 2}}},
      {"affine", "x 2 -x", "x"},
      {"relative_error", "x -x", "1"},
      {"add subtract sxe_logits_smoother", "x 0", "x"},
      {"multiply divide power", "x 1", "x"},
      {"multiply divide", "x -1", "-x"},
      {"multiply safe_divide divide_no_nan", "x 0", "0"},
      {"multiply divide remainder fmod ieee_remainder floor_divide truncate_div", "0 x", "0"},
      {"logaddexp", "x -inf", "x"},
      {"hypot copysign", "x 0", "|x|"},
      {"power", "x 0", "1"},
      {"power", "1 x", "1"},
      {"relative_error", "x 0", "1"},
      {"affine", "x 0 x", "x"},
      {"scaled_tanh", "x x 0", "0"},
      {"log_poisson_loss log_poisson_loss_full", "0 -inf", "0"},
      {"log_poisson_loss log_poisson_loss_full", "0 0", "1"},
      {"log_poisson_loss log_poisson_loss_full", "|x| inf", "inf"},
      {"igamma", "|x| 0", "0"},
      {"igammac", "|x| 0", "1"},
      {"relative_error", "inf inf", "0"},
      {"relative_error binary_relative_error", "inf x", "1"},
      {"epsilon", "inf inf", "1"},
      {"leaky_relu", "-inf", "0", {{"alpha", 0}}},
      {"sqrt expm1 log1p sin tan arcsin arctan sinh tanh arcsinh arctanh erf square cube times_one_minus "
       "softsign swish mish gelu precise_gelu hard_tanh rectified_tanh rational_tanh elu selu",
       "0", "0"},
      {"exp cos cosh erfc one_minus", "0", "1"},
      {"sigmoid hard_sigmoid", "0", "0.5"},
      {"log log2 log10 arccos arccosh", "1", "0"},
      {"sigmoid hard_sigmoid softplus swish mish gelu precise_gelu rectified_tanh relu", "-inf", "0"},
      {"softplus swish mish gelu precise_gelu elu selu", "inf", "inf"},
  };
}

Tensor written_as(const std::string& term, Tensor x) {
  for (Value& value : x.values) {
    value = term == "x"     ? value
            : term == "-x"  ? -value
            : term == "|x|" ? std::abs(value)
                            : Value(std::stold(term));
  }
  return x;
}

TEST_P(ElementwiseLaws, IdentitiesHoldExactly) {
  for (const Identity& law : identities()) {
    for (const std::string& op : words_of(law.ops)) {
      for (const DType dtype : inexact_dtypes_of(op)) {
        Trial trial(op, dtype);
        trial.note = law.operands;
        const Tensor x =
            from_all_binades(trial, trial.note.find('x') != std::string::npos ? sample_count : 1);
        std::vector<Tensor> operands;
        for (const std::string& term : words_of(law.operands)) operands.push_back(written_as(term, x));
        Tensor wanted = written_as(law.result, x);
        wanted.dtype = elementwise::formula_of(op).result_of(dtype);
        explain_by(trial, operands);
        trial.expect(run_on(trial, operands, law.options), wanted);
      }
    }
  }
}

}  // namespace
}  // namespace opx::test::elementwise_laws
