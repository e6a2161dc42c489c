// The sweep calls only `execute`, so these tests tie each C++ function, option and operator to it.

#include <set>

#include "ops/elementwise/formulas.hpp"
#include "ops/reduce/formulas.hpp"
#include "support/targets.hpp"

#define NAMED(function) \
  { #function, &opx::function }

namespace opx::test::functions {
namespace {

template <class... Parameters>
struct Named {
  const char* name;
  Array (*function)(const Parameters&..., Site);
};

class Functions : public OnTarget {
 protected:
  void SetUp() override { enter(cpu_targets().front()); }

  /// `call` takes the `out` to pass on.
  void expect_op(const std::string& name, const std::vector<Array>& operands, const Attributes& attributes,
                 const std::function<Array(const Array&)>& call) {
    seen_.insert(name);
    const Array by_name = execute(name, operands, attributes).at(0).copy();
    const Array direct = call({});
    EXPECT_EQ(direct.shape(), by_name.shape()) << name;
    EXPECT_EQ(direct.dtype(), by_name.dtype()) << name;
    EXPECT_EQ(bytes_of(direct), bytes_of(by_name)) << name;
    try {
      call(zeros({99}, {.dtype = by_name.dtype()}));
      ADD_FAILURE() << name << " ignores out";
    } catch (const ShapeError& error) {
      EXPECT_TRUE(std::string(error.what()).starts_with(name + '(')) << error.what();
    }
  }

  /// Returns an operand of a dtype that the op takes, with different values for each `place`.
  static Array operand(const std::string& name, int place) {
    const DTypes takes = elementwise::formula_of(name).dtypes();
    const DType dtype = takes.has(DType::f64) ? DType::f64 : takes.has(DType::i32) ? DType::i32 : DType::c128;
    return array<double>({1.5 + place, 7.25, 3.0 - place, -2.5, place * 5 - 0.75, 3}, {2, 3}).astype(dtype);
  }

  void expect_elementwise_functions();
  void expect_functions_with_options();
  void expect_reductions();

  std::set<std::string> seen_;
};

void Functions::expect_elementwise_functions() {
  constexpr Named<Array, ElementwiseOptions> transforms[]{NAMED(abs),
                                                          NAMED(negative),
                                                          NAMED(sign),
                                                          NAMED(square),
                                                          NAMED(cube),
                                                          NAMED(reciprocal),
                                                          NAMED(one_minus),
                                                          NAMED(times_one_minus),
                                                          NAMED(floor),
                                                          NAMED(ceil),
                                                          NAMED(trunc),
                                                          NAMED(rint),
                                                          NAMED(round),
                                                          NAMED(round_half_away),
                                                          NAMED(conj),
                                                          NAMED(real),
                                                          NAMED(imag),
                                                          NAMED(angle),
                                                          NAMED(sqrt),
                                                          NAMED(rsqrt),
                                                          NAMED(exp),
                                                          NAMED(expm1),
                                                          NAMED(log),
                                                          NAMED(log1p),
                                                          NAMED(log2),
                                                          NAMED(log10),
                                                          NAMED(sin),
                                                          NAMED(cos),
                                                          NAMED(tan),
                                                          NAMED(arcsin),
                                                          NAMED(arccos),
                                                          NAMED(arctan),
                                                          NAMED(sinh),
                                                          NAMED(cosh),
                                                          NAMED(tanh),
                                                          NAMED(arcsinh),
                                                          NAMED(arccosh),
                                                          NAMED(arctanh),
                                                          NAMED(erf),
                                                          NAMED(erfc),
                                                          NAMED(sigmoid),
                                                          NAMED(log_sigmoid),
                                                          NAMED(hard_sigmoid),
                                                          NAMED(softplus),
                                                          NAMED(softsign),
                                                          NAMED(swish),
                                                          NAMED(mish),
                                                          NAMED(precise_gelu),
                                                          NAMED(hard_tanh),
                                                          NAMED(rectified_tanh),
                                                          NAMED(rational_tanh),
                                                          NAMED(selu),
                                                          NAMED(stabilize_fp16),
                                                          NAMED(isnan),
                                                          NAMED(isinf),
                                                          NAMED(isfinite),
                                                          NAMED(is_inf_or_nan),
                                                          NAMED(is_positive),
                                                          NAMED(is_negative),
                                                          NAMED(signbit),
                                                          NAMED(logical_not),
                                                          NAMED(bitwise_not)};
  for (const auto& op : transforms) {
    const Array x = operand(op.name, 0);
    expect_op(op.name, {x}, {}, [&](const Array& out) { return op.function(x, {out}, {}); });
  }
  constexpr Named<Argument, Argument, ElementwiseOptions> pairwise[]{NAMED(add),
                                                                     NAMED(subtract),
                                                                     NAMED(multiply),
                                                                     NAMED(divide),
                                                                     NAMED(floor_divide),
                                                                     NAMED(truncate_div),
                                                                     NAMED(remainder),
                                                                     NAMED(fmod),
                                                                     NAMED(ieee_remainder),
                                                                     NAMED(safe_divide),
                                                                     NAMED(divide_no_nan),
                                                                     NAMED(power),
                                                                     NAMED(squared_subtract),
                                                                     NAMED(maximum),
                                                                     NAMED(minimum),
                                                                     NAMED(amax_pairwise),
                                                                     NAMED(amin_pairwise),
                                                                     NAMED(arctan2),
                                                                     NAMED(hypot),
                                                                     NAMED(logaddexp),
                                                                     NAMED(copysign),
                                                                     NAMED(nextafter),
                                                                     NAMED(log_x),
                                                                     NAMED(igamma),
                                                                     NAMED(igammac),
                                                                     NAMED(stabilize),
                                                                     NAMED(sxe_logits_smoother),
                                                                     NAMED(log_poisson_loss),
                                                                     NAMED(log_poisson_loss_full),
                                                                     NAMED(equal),
                                                                     NAMED(not_equal),
                                                                     NAMED(less),
                                                                     NAMED(less_equal),
                                                                     NAMED(greater),
                                                                     NAMED(greater_equal),
                                                                     NAMED(relative_error),
                                                                     NAMED(logical_and),
                                                                     NAMED(logical_or),
                                                                     NAMED(logical_xor),
                                                                     NAMED(bitwise_and),
                                                                     NAMED(bitwise_or),
                                                                     NAMED(bitwise_xor),
                                                                     NAMED(left_shift),
                                                                     NAMED(right_shift),
                                                                     NAMED(cyclic_shift_left),
                                                                     NAMED(cyclic_shift_right),
                                                                     NAMED(replace_nans)};
  for (const auto& op : pairwise) {
    const Array x = operand(op.name, 0);
    const Array y = operand(op.name, 1);
    expect_op(op.name, {x, y}, {}, [&](const Array& out) { return op.function(x, y, {out}, {}); });
  }
  constexpr Named<Argument, Argument, Argument, ElementwiseOptions> of_three[]{
      NAMED(affine), NAMED(scaled_tanh), NAMED(set_range), NAMED(clip)};
  for (const auto& op : of_three) {
    const std::vector<Array> v{operand(op.name, 0), operand(op.name, 1), operand(op.name, 2)};
    expect_op(op.name, v, {}, [&](const Array& out) { return op.function(v[0], v[1], v[2], {out}, {}); });
  }
}

void Functions::expect_functions_with_options() {
  using Out = const Array&;
  const Array x = operand("add", 0);
  const Array y = operand("add", 1);
  constexpr Named<Array, CutoffOptions> with_cutoff[]{NAMED(relu), NAMED(relu6), NAMED(step)};
  for (const auto& op : with_cutoff) {
    expect_op(op.name, {x}, {{"cutoff", 2}}, [&](Out out) { return op.function(x, {2, out}, {}); });
  }
  expect_op("leaky_relu", {x}, {{"alpha", 2}},
            [&](Out out) { return leaky_relu(x, {.alpha = 2, .out = out}); });
  expect_op("gelu", {x}, {{"approximate", "tanh"}},
            [&](Out out) { return gelu(x, {.out = out, .approximate = Gelu::tanh}); });
  expect_op("elu", {x}, {{"alpha", 2}}, [&](Out out) { return elu(x, {.alpha = 2, .out = out}); });
  expect_op("axpy", {x, y}, {{"alpha", 2}}, [&](Out out) { return axpy(x, y, {.alpha = 2, .out = out}); });
  expect_op("epsilon", {x, y}, {{"eps", 1}}, [&](Out out) { return epsilon(x, y, {.eps = 1, .out = out}); });
  const Array odd = array<double>({NAN, HUGE_VAL, -HUGE_VAL, 1, 2, 30}, {2, 3});
  const Array near = array<double>({NAN, 0, 0, 1.6, 3.5, 31}, {2, 3});
  expect_op("isclose", {odd, near}, {{"rtol", 0.1}, {"atol", 0.5}, {"equal_nan", true}}, [&](Out out) {
    return isclose(odd, near, {.rtol = 0.1, .atol = 0.5, .equal_nan = true, .out = out});
  });
  expect_op("nan_to_num", {odd}, {{"nan", 4}, {"posinf", 5}, {"neginf", 6}},
            [&](Out out) { return nan_to_num(odd, {.nan = 4, .posinf = 5, .neginf = 6, .out = out}); });
  expect_op("binary_relative_error", {x, y}, {{"threshold", 0.22}},
            [&](Out out) { return binary_relative_error(x, y, {.threshold = 0.22, .out = out}); });
  expect_op("binary_minimum_absolute_relative_error", {x, y}, {{"threshold", 0.22}, {"min_absolute", 2}},
            [&](Out out) {
              return binary_minimum_absolute_relative_error(
                  x, y, {.threshold = 0.22, .min_absolute = 2, .out = out});
            });

  const Condition large = cond::greater(2);
  const Array mask = match(x, large);
  expect_op("match", {x}, {{"condition", large}}, [&](Out out) { return match(x, large, {out}); });
  expect_op("where", {mask, y}, {{"y", 9}}, [&](Out out) { return where(mask, y, 9, {out}); });
  expect_op("replace_where", {x.copy(), y}, {{"condition", large}},
            [&](Out out) { return replace_where(x.copy(), large, y, {out}); });
  expect_op("assign_if", {x.copy(), y}, {{"condition", large}},
            [&](Out out) { return assign_if(x.copy(), y, large, {out}); });
}

void Functions::expect_reductions() {
  using Out = const Array&;
  const Array x = array<float>({0.5, 0.25, 0.125, -3, 0, 2}, {2, 3});
  const Array y = array<float>({0.5, 2, 0.25, 1, 7, -2}, {2, 3});
  const Attributes rows{{"axes", {1}}, {"keep_dims", true}};
  const auto rows_and = [&](Attributes more) {
    more.insert(rows.begin(), rows.end());
    return more;
  };
  const Attributes wide = rows_and({{"dtype", DType::f64}});

  constexpr Named<Array, ReduceOptions> reductions[]{
      NAMED(sum),         NAMED(prod),           NAMED(max),      NAMED(min),          NAMED(mean),
      NAMED(norm1),       NAMED(norm2),          NAMED(norm_max), NAMED(asum),         NAMED(nansum),
      NAMED(nanmean),     NAMED(amean),          NAMED(norm_min), NAMED(squared_norm), NAMED(entropy),
      NAMED(log_entropy), NAMED(shannon_entropy)};
  for (const auto& op : reductions) {
    expect_op(op.name, {x}, wide, [&](Out out) { return op.function(x, {{1}, true, DType::f64, out}, {}); });
  }
  expect_op("norm_p", {x}, rows_and({{"p", 3}}), [&](Out out) { return norm_p(x, 3, {{1}, true, {}, out}); });
  constexpr Named<Array, StatisticsOptions> statistics[]{NAMED(var), NAMED(stddev)};
  for (const auto& op : statistics) {
    expect_op(op.name, {x}, rows_and({{"ddof", 2}}), [&](Out out) {
      return op.function(x, {{1}, true, 2, {}, out}, {});
    });
  }
  constexpr Named<Array, IndexOptions> of_one_dtype[]{
      NAMED(argmax),        NAMED(argmin),     NAMED(argamax), NAMED(argamin), NAMED(logsumexp),
      NAMED(count_nonzero), NAMED(count_zero), NAMED(any),     NAMED(all)};
  for (const auto& op : of_one_dtype) {
    expect_op(op.name, {x}, rows, [&](Out out) { return op.function(x, {{1}, true, out}, {}); });
  }
  constexpr Named<Array, Condition, IndexOptions> conditional[]{NAMED(count), NAMED(any), NAMED(all),
                                                                NAMED(first_index), NAMED(last_index)};
  for (const auto& op : conditional) {
    expect_op(op.name, {x}, rows_and({{"condition", cond::less(1)}}), [&](Out out) {
      return op.function(x, cond::less(1), {{1}, true, out}, {});
    });
  }
  constexpr Named<Array, SoftmaxOptions> along_axes[]{NAMED(softmax), NAMED(log_softmax)};
  for (const auto& op : along_axes) {
    expect_op(op.name, {x}, {{"axes", {0}}}, [&](Out out) { return op.function(x, {{0}, out}, {}); });
  }
  constexpr Named<Array, Array, DistanceOptions> distances[]{NAMED(dot),
                                                             NAMED(manhattan_distance),
                                                             NAMED(euclidean_distance),
                                                             NAMED(cosine_similarity),
                                                             NAMED(cosine_distance),
                                                             NAMED(jaccard_distance),
                                                             NAMED(hamming_distance)};
  for (const auto& op : distances) {
    expect_op(op.name, {x, y}, wide, [&](Out out) {
      return op.function(x, y, {{1}, true, false, DType::f64, out}, {});
    });
    expect_op(op.name, {x, y}, {{"all_pairs", true}},
              [&](Out out) { return op.function(x, y, {.all_pairs = true, .out = out}, {}); });
  }
  expect_op("equals_with_eps", {x, y}, rows_and({{"all_pairs", true}, {"eps", 0.9}}), [&](Out out) {
    return equals_with_eps(x, y, {{1}, true, true, 0.9, out});
  });
}

TEST_F(Functions, EachIsTheOpOfItsNameWithAllItsOptions) {
  expect_elementwise_functions();
  expect_functions_with_options();
  expect_reductions();
  for (const auto& formula : elementwise::all_formulas())
    EXPECT_TRUE(seen_.contains(formula.op)) << formula.op;
  for (const auto& formula : reduction::all_formulas()) EXPECT_TRUE(seen_.contains(formula.op)) << formula.op;
}

TEST_F(Functions, ComparisonAndBitOperatorsAreTheirOps) {
  const Array x = array<std::int32_t>({5, 6, 7});
  const Array y = array<std::int32_t>({6, 6, 6});
  const std::vector<std::pair<std::array<Array, 3>, Values>> cases{
      {{x == y, x == 6, 6 == x}, {0, 1, 0}}, {{x != y, x != 6, 6 != x}, {1, 0, 1}},
      {{x < y, x<6, 6> x}, {1, 0, 0}},       {{x <= y, x <= 6, 6 >= x}, {1, 1, 0}},
      {{x > y, x > 6, 6 < x}, {0, 0, 1}},    {{x >= y, x >= 6, 6 <= x}, {0, 1, 1}},
      {{x & y, x & 6, 6 & x}, {4, 6, 6}},    {{x | y, x | 6, 6 | x}, {7, 6, 7}},
      {{x ^ y, x ^ 6, 6 ^ x}, {3, 0, 1}}};
  for (const auto& [results, wanted] : cases) {
    for (const Array& result : results) EXPECT_EQ(values_of(result), wanted);
  }
  EXPECT_EQ(values_of(~x), (Values{-6, -7, -8}));
  EXPECT_EQ(values_of(~(x > 5) | (x > 6)), (Values{1, 0, 1}));
  x &= 6;
  x |= 1;
  x ^= y;
  EXPECT_EQ(values_of(x), (Values{3, 1, 1}));
}

TEST_F(Functions, AllcloseIsIscloseEverywhere) {
  const Array x = array<double>({1, 1000, HUGE_VAL});
  EXPECT_TRUE(allclose(x, array<double>({1, 1000.009, HUGE_VAL})));
  EXPECT_FALSE(allclose(x, array<double>({1, 1000.011, HUGE_VAL})));
  EXPECT_TRUE(allclose(x, array<double>({1.4, 1100, HUGE_VAL}), {.rtol = 0.1, .atol = 0.3}));
  EXPECT_FALSE(allclose(x, array<double>({1.4, 1100, HUGE_VAL}), {.rtol = 0.3, .atol = -0.1}));
  const Array nans = array<double>({NAN, NAN});
  EXPECT_FALSE(allclose(nans, nans));
  EXPECT_TRUE(allclose(nans, NAN, {.equal_nan = true}));
  EXPECT_TRUE(allclose(zeros({0, 3}), 1));
}

TEST_F(Functions, WhereOfTwoNumbersHasTheDTypeOfOutOrTheDefault) {
  const Array mask = array<bool>({true, false});
  EXPECT_EQ(where(mask, 1.5, 2).dtype(), default_dtype());
  EXPECT_EQ(values_of(where(mask, 1.5, 2)), (Values{1.5, 2}));
  EXPECT_EQ(values_of(where(mask, -1, 2, {.out = zeros({2}, {.dtype = DType::i8})})), (Values{-1, 2}));
  EXPECT_THROW(where(mask.astype(DType::u8), 1, 2), DTypeError);
}

TEST_F(Functions, LikeFunctionsKeepShapeDTypeAndOrder) {
  const Array x = full({2, 3}, 5, {.dtype = DType::i16, .order = Order::f});
  EXPECT_EQ(values_of(zeros_like(x)), Values(6, 0));
  EXPECT_EQ(values_of(ones_like(x)), Values(6, 1));
  EXPECT_EQ(ones_like(x).strides(), x.strides());
  EXPECT_EQ(zeros_like(x).dtype(), DType::i16);
}

}  // namespace
}  // namespace opx::test::functions
