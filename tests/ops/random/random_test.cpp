#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <thread>

#include "support/checks.hpp"
#include "support/sweep/sweep.hpp"
#include "support/targets.hpp"

namespace opx::test::random_checks {
namespace {

/// Returns the probabilities that a draw is below x, and that it is at most x.
using Cdf = std::function<std::pair<double, double>(double x)>;

Cdf smooth(const std::function<double(double)>& cdf) {
  return [=](double x) {
    const double below = cdf(x);
    return std::pair(below, below);
  };
}

double phi(double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }

Cdf normal_cdf(double mean, double variance) {
  return smooth([=](double x) { return phi((x - mean) / std::sqrt(variance)); });
}

Cdf gamma_cdf(double alpha, double scale) {
  return smooth([=](double value) {
    const double x = value / scale;
    double sum = 0;
    double term = 1;
    for (int n = 1; term > sum * 1e-12; ++n) {
      sum += term;
      term *= x / (alpha + n);
    }
    return sum * std::exp(alpha * std::log(x) - x - std::lgamma(alpha + 1));
  });
}

/// Builds the CDF of a discrete distribution over the integers from 0 to `last`.
Cdf stepped(std::int64_t last, const std::function<double(double)>& mass) {
  std::vector<double> below{0};
  for (std::int64_t k = 0; k <= last; ++k) below.push_back(below.back() + mass(static_cast<double>(k)));
  return [=](double k) {
    return std::pair(below.at(static_cast<std::size_t>(k)), below.at(static_cast<std::size_t>(k) + 1));
  };
}

Cdf poisson_cdf(double lam) {
  return stepped(static_cast<std::int64_t>(2 * lam) + 40,
                 [=](double k) { return std::exp(k * std::log(lam) - lam - std::lgamma(k + 1)); });
}

Cdf binomial_cdf(double n, double p) {
  return stepped(static_cast<std::int64_t>(std::min(n, 2 * n * p + 40)), [=](double k) {
    return std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) + k * std::log(p) +
                    (n - k) * std::log1p(-p));
  });
}

/// Returns the larger of two Pearson statistics: that of the draws' quantiles, in 100 bins of which the outer
/// ones are narrow, and that of neighbouring pairs, in 10 by 10 bins.
double chi_square(const Array& draws, const Cdf& cdf) {
  Random random(1);  // It spreads a discrete value over its step.
  std::array<double, 100> singles{};
  std::array<double, 100> pairs{};
  const double pi = std::acos(-1.0);
  const auto bin = [](double u, int bins) { return std::min(static_cast<int>(u * bins), bins - 1); };
  const std::vector<double> values = draws.to_vector<double>();
  double before = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto [below, up_to] = cdf(values[i]);
    const double u = std::clamp(random.uniform(below, up_to), 0.0, 1.0);
    ++singles.at(bin(std::acos(1 - 2 * u) / pi, 100));
    if (i % 2 == 1) ++pairs.at(10 * bin(before, 10) + bin(u, 10));
    before = u;
  }
  double of_singles = 0;
  double of_pairs = 0;
  const auto count = static_cast<double>(values.size());
  for (int i = 0; i < 100; ++i) {
    const double expected = count * (std::cos(pi * i / 100) - std::cos(pi * (i + 1) / 100)) / 2;
    of_singles += std::pow(singles.at(i) - expected, 2) / expected;
    of_pairs += std::pow(pairs.at(i) - count / 200, 2) / (count / 200);
  }
  return std::max(of_singles, of_pairs);
}

/// With 99 degrees of freedom, the right distribution exceeds this once in 10,000 times.
constexpr double most_chi_square = 160;

TEST(RandomFit, EachDistributionFitsItsCdf) {
  struct Case {
    std::string op;
    Attributes attributes;
    Cdf cdf;
  };
  std::vector<Case> cases;
  for (const DType dtype : {DType::f32, DType::f64}) {
    cases.push_back({"uniform", {{"low", -2}, {"high", 7}, {"dtype", dtype}}, smooth([](double x) {
                       return (x + 2) / 9;
                     })});
    cases.push_back({"normal", {{"loc", 3}, {"scale", 2}, {"dtype", dtype}}, normal_cdf(3, 4)});
    cases.push_back({"lognormal", {{"loc", 1}, {"scale", 3}, {"dtype", dtype}}, smooth([](double x) {
                       return phi((std::log(x) - 1) / 3);
                     })});
    cases.push_back({"truncated_normal", {{"dtype", dtype}}, smooth([](double x) {
                       return (phi(x) - phi(-2)) / (phi(2) - phi(-2));
                     })});
    cases.push_back({"exponential", {{"scale", 5}, {"dtype", dtype}}, smooth([](double x) {
                       return -std::expm1(-x / 5);
                     })});
  }
  for (const double alpha : {0.02, 0.9, 1.0, 40.0})
    cases.push_back({"gamma", {{"alpha", alpha}, {"scale", 2}, {"dtype", DType::f64}}, gamma_cdf(alpha, 2)});
  for (const double lam : {0.01, 9.99, 10.0, 5000.0})
    cases.push_back({"poisson", {{"lam", lam}}, poisson_cdf(lam)});
  for (const auto& [n, p] :
       {std::pair(7.0, 0.3), {20, 0.5}, {19, 0.51}, {3000, 0.98}, {1e7, 2e-7}, {1e7, 2e-6}})
    cases.push_back({"binomial", {{"n", n}, {"p", p}}, binomial_cdf(n, p)});
  cases.push_back({"bernoulli", {{"p", 0.1}}, binomial_cdf(1, 0.1)});
  cases.push_back({"randint", {{"high", 37}}, stepped(36, [](double) { return 1.0 / 37; })});
  // These are so large that the draws are normal, and that the textbook formulas would have no digits left.
  cases.push_back({"gamma", {{"alpha", 1e20}, {"dtype", DType::f64}}, normal_cdf(1e20, 1e20)});
  cases.push_back({"poisson", {{"lam", 1e15}}, normal_cdf(1e15, 1e15)});
  cases.push_back({"binomial", {{"n", 1e15}, {"p", 0.25}}, normal_cdf(0.25e15, 0.1875e15)});

  const Generator generator(2024);
  for (Case& each : cases) {
    each.attributes.insert({{"shape", {100'000}}, {"generator", generator}});
    EXPECT_LT(chi_square(execute(each.op, {}, each.attributes).at(0), each.cdf), most_chi_square)
        << each.op << ", case " << generator.counter();
  }
  EXPECT_GT(chi_square(normal({100'000}, {.scale = 1.03, .generator = generator}), normal_cdf(0, 1)),
            most_chi_square);
}

/// Runs each random op in each dtype that has its own code. `place` lays out the operands and the result.
std::map<std::string, Bytes> all_draws(const Dims& shape, const std::function<Array(const Array&)>& place) {
  std::map<std::string, Bytes> found;
  const std::int64_t size = shape[0] * shape[1];
  for (const OpInfo& info : ops()) {
    if (info.op_class != "random") continue;
    for (const DType dtype : {DType::bf16, DType::f32, DType::f64, DType::i32}) {
      if (std::ranges::count(info.dtypes, dtype) == 0) continue;
      Attributes attributes{{"seed", 7}, {"counter", 9}, {"out", place(zeros(shape, {.dtype = dtype}))}};
      std::vector<Array> operands(info.operands.size());
      for (std::int64_t i = 0; i < std::ssize(operands); ++i)
        operands[i] = place(arange(i * 1000, i * 1000 + size).astype(dtype).reshape(shape));
      if (info.name == "choice") operands = {arange(50, {.dtype = dtype})};
      if (std::ranges::count(info.options, "shape") != 0) attributes.emplace("shape", shape);
      if (info.name == "randint") attributes.emplace("high", 100);
      if (info.name == "poisson") attributes.emplace("lam", 30);
      if (info.name == "binomial") attributes.emplace("n", 90);
      if (info.name == "gamma") attributes.emplace("alpha", 0.7);
      found[info.name + " " + to_string(dtype)] = bytes_of(execute(info.name, operands, attributes).at(0));
    }
  }
  return found;
}

Array as_it_is(const Array& x) { return x; }

class RandomBits : public OnEachTarget {
 protected:
  /// Draws the expected bits on one thread of the CPU's best target, at a size that several threads would
  /// share. `SetUpTestSuite` isn't used, since ctest takes a failure there for a skip.
  void SetUp() override {
    const int before = threads();
    set_threads(1);
    wanted = all_draws({1, 67 * 1031}, as_it_is);
    set_threads(before);
    OnEachTarget::SetUp();
  }

  static void expect_same(const Dims& shape, const std::function<Array(const Array&)>& place) {
    const std::map<std::string, Bytes> found = all_draws(shape, place);
    ASSERT_GT(found.size(), 40U);
    for (const auto& [name, bytes] : found)
      EXPECT_TRUE(std::equal(bytes.begin(), bytes.end(), wanted.at(name).begin())) << name << " of " << shape;
  }

  static inline std::map<std::string, Bytes> wanted;
};
INSTANTIATE_TEST_SUITE_P(Target, RandomBits, testing::ValuesIn(all_targets()), OnEachTarget::name);

TEST_P(RandomBits, DependOnNeitherTargetThreadsNorLayout) {
  set_threads(3);
  expect_same(on_gpu() ? Dims{5, 1031} : Dims{67, 1031}, as_it_is);
  expect_same(on_gpu() ? Dims{3, 31} : Dims{19, 301}, [](const Array& x) { return x.copy(Order::f); });
  expect_same(on_gpu() ? Dims{5, 7} : Dims{2, 4099}, [](const Array& x) {
    const Array backwards = x.slice(1, {.step = -1}).copy();
    return backwards.slice(1, {.step = -1});
  });
}

OPX_SUITE_ON_EACH_DEVICE(RandomOps);

std::vector<double> numbers_of(const Array& x) { return x.to_vector<double>(); }

TEST_P(RandomOps, UniformStaysBelowHigh) {
  struct Case {
    DType dtype;
    double low;
    double high;
  };
  for (const auto& [dtype, low, high] : {Case{DType::f16, 0, 1},
                                         {DType::bf16, -1, 0},
                                         {DType::bf16, -3, -2},
                                         {DType::f16, -0x1p-23, 0},
                                         {DType::f32, 1, 1 + 0x1p-22},
                                         {DType::f64, 0, 0x1p-1073}}) {
    const std::vector<double> values =
        numbers_of(uniform({20'000}, {.low = low, .high = high, .generator = Generator(3), .dtype = dtype}));
    EXPECT_GE(std::ranges::min(values), low) << dtype;
    EXPECT_LT(std::ranges::max(values), high) << dtype;
    EXPECT_GE(std::ranges::max(values), (low + high) / 2) << dtype;
  }
}

TEST_P(RandomOps, ParametersAtTheirEndsGiveOneValue) {
  const Array x = full({500}, 3);
  const std::vector<std::pair<Array, double>> cases{
      {uniform({500}, {.low = 2, .high = 2}), 2},
      {normal({500}, {.loc = 4, .scale = 0}), 4},
      {gamma({500}, {.alpha = 0}), 0},
      {gamma({500}, {.alpha = 5e-324}), 0},
      {gamma({500}, {.alpha = 1.7e308, .dtype = DType::f64}), 1.7e308},
      {poisson({500}, {.lam = 0}), 0},
      {bernoulli({500}, {.p = 0}), 0},
      {bernoulli({500}, {.p = 1}), 1},
      {bernoulli({500}, {.p = full({1}, -0.0)}), 0},
      {binomial({500}, {.n = 0}), 0},
      {binomial({500}, {.n = 1e15, .p = 1}), 1e15},
      {binomial({500}, {.n = 1e15, .p = 5e-324}), 0},
      {randint({500}, {.low = -5, .high = -4}), -5},
      {dropout_inverted(x, {.keep = 0}), 0},
      {dropout_inverted(x, {.keep = 1}), 3},
      {alpha_dropout(x, {.keep = 0}), 0},
      {alpha_dropout(x, {.keep = 1}), 3},
  };
  for (std::size_t i = 0; i < cases.size(); ++i)
    EXPECT_EQ(numbers_of(cases[i].first), std::vector(500, cases[i].second)) << "case " << i;
}

TEST_P(RandomOps, ARefusedOpLeavesTheGeneratorAndOutAlone) {
  struct Case {
    const char* op;
    std::vector<Array> operands;
    Attributes attributes;
    const char* said;
    DType dtype = DType::f32;
  };
  const double nan = std::nan("");
  const Array x = array<float>({1, 2, 3});
  const std::vector<Case> cases{
      {"uniform", {}, {{"low", 2}}, "low is 2, which is above high, 1"},
      {"uniform", {}, {{"high", nan}}, "high is nan"},
      {"uniform", {}, {{"low", 1}, {"high", 1.0001}}, "the same number in f16", DType::f16},
      {"uniform", {}, {{"high", 1e5}}, "too large for f16", DType::f16},
      {"uniform", {}, {{"dtype", DType::f64}}, "out is f32, but dtype is f64"},
      {"uniform", {}, {{"device", Device::cuda(5)}}, "but device is cuda:5"},
      {"uniform", {}, {{"device", "gpu"}}, "cpu, cuda, cuda:N"},
      {"uniform", {}, {{"shape", {4}}}, "out is [3], but the result is [4]"},
      {"uniform", {}, {{"seed", 1}}, "one or the other"},
      {"normal", {}, {{"scale", -1}}, "scale is -1"},
      {"lognormal", {}, {{"loc", HUGE_VAL}}, "loc is inf"},
      {"exponential", {}, {{"scale", -0.5}}, "scale is -0.5"},
      {"gamma", {}, {{"alpha", -1}}, "alpha is -1"},
      {"poisson", {}, {{"lam", 1e16}}, "from 0 to 1e15"},
      {"poisson", {}, {{"lam", 100}}, "which i8 can't hold", DType::i8},
      {"bernoulli", {}, {{"p", 1.5}}, "p is 1.5. Pass a probability"},
      {"bernoulli", {}, {{"p", array<double>({0.5, nan, -1})}}, "p has 2 value(s)"},
      {"bernoulli", {}, {{"p", full({2}, 0.5)}}, "doesn't broadcast"},
      {"bernoulli", {}, {{"p", array<int>({1})}}, "p is i32"},
      {"bernoulli", {}, {{"p", Array()}}, "handle to nothing"},
      {"binomial", {}, {{"n", 2.5}}, "whole number"},
      {"binomial", {}, {{"n", 256}}, "which u8 can't hold", DType::u8},
      {"randint", {}, {{"low", 4}, {"high", 4}}, "never drawn", DType::i32},
      {"randint", {}, {{"high", 257}}, "u8 can't hold", DType::u8},
      {"randint", {}, {{"low", -1}, {"high", 5}}, "u8 can't hold", DType::u8},
      {"choice", {x}, {{"p", array<float>({0.5, 0.25, 0.125})}}, "p sums to 0.875"},
      {"choice", {x}, {{"p", array<float>({1.5, -0.5, 0})}}, "p[1] is -0.5"},
      {"choice", {x}, {{"p", array<float>({0.5, 0.5})}}, "p is [2], but x is [3]"},
      {"choice", {zeros({0})}, {}, "nothing to draw"},
      {"choice", {zeros({2, 2})}, {}, "isn't a vector"},
      {"dropout", {x}, {{"keep", nan}}, "keep is nan"},
      {"alpha_dropout", {x}, {{"a", nan}}, "a is nan"},
      {"probabilistic_merge", {x, zeros({2})}, {}, "don't broadcast"},
  };
  const Generator generator(1, 5);
  for (Case each : cases) {
    const Array out = full({3}, 9, {.dtype = each.dtype});
    each.attributes.insert({{"generator", generator}, {"out", out}});
    if (each.operands.empty() || each.op == std::string("choice")) each.attributes.insert({"shape", {3}});
    const std::string message = message_of<Error>([&] {
      execute(each.op, each.operands, each.attributes, {"app.cpp", 12});
    });
    EXPECT_TRUE(says(message, each.said));
    EXPECT_TRUE(says(message, "at app.cpp:12"));
    EXPECT_EQ(numbers_of(out), std::vector(3, 9.0)) << message;
    EXPECT_EQ(generator.counter(), 5U) << message;
  }
}

TEST_P(RandomOps, RandintNeedsAHigh) {
  const Generator generator(1, 5);
  EXPECT_THROW(randint({4}, {.low = 10, .generator = generator, .dtype = DType::i32}), ConfigError);
  EXPECT_THROW(execute("randint", {}, {{"shape", {4}}, {"generator", generator}}), ConfigError);
  EXPECT_EQ(generator.counter(), 5U);
  EXPECT_EQ(numbers_of(randint({4}, {.low = 255, .high = HUGE_VAL, .dtype = DType::u8})),
            std::vector(4, 255.0));
  EXPECT_EQ(numbers_of(randint({4}, {.low = 127, .high = HUGE_VAL, .out = zeros({4}, {.dtype = DType::i8})})),
            std::vector(4, 127.0));
}

TEST_P(RandomOps, OutMayOverlapTheOperands) {
  const Array x = arange(1, 602);
  const Array reversed = x.slice(0, {.step = -1});
  const std::vector<double> dropped = numbers_of(dropout(x, {.generator = Generator(1)}));
  EXPECT_EQ(numbers_of(dropout(x, {.generator = Generator(1), .out = reversed})), dropped);
  x.assign(arange(1, 602));
  EXPECT_EQ(numbers_of(dropout(x, {.generator = Generator(1), .out = x})), dropped);
  const std::vector<double> chosen = numbers_of(choice(x, {601}, {.generator = Generator(2)}));
  EXPECT_EQ(numbers_of(choice(x, {601}, {.generator = Generator(2), .out = x})), chosen);
}

TEST_P(RandomOps, NewResultsFollowTheirOptionsAndOperands) {
  EXPECT_EQ(normal({3, 4}, {.order = Order::f}).strides(), (Dims{1, 3}));
  EXPECT_EQ(dropout(ones({3, 4}, {.order = Order::f})).strides(), (Dims{1, 3}));
  EXPECT_EQ(normal({2}).device(), GetParam());
  EXPECT_EQ(execute("normal", {}, {{"shape", 2}, {"device", "cpu"}}).at(0).device(), Device::cpu());
  EXPECT_EQ(bernoulli({2}, {.p = zeros({2}, {.device = Device::cpu()})}).device(), Device::cpu());
  EXPECT_EQ(bernoulli({}).dtype(), DType::boolean);
  EXPECT_EQ(poisson({}).dtype(), DType::i64);
}

TEST_P(RandomOps, PanicsForWhatItMakesEvenInPlace) {
  const ModeScope scope(Mode::any_panic);
  set_panic({.on = PanicOn::new_values});
  EXPECT_THROW(lognormal({100}, {.loc = 20, .dtype = DType::f16}), Panic);
  EXPECT_NO_THROW(dropout(array<float>({1, std::nanf("")}), {.keep = 1}));
  // By the first known answer, seed 0 keeps the first of four elements, and no other.
  const Array x = array<float>({3e38F, 3e38F, 1, 1});
  const Panic panic = opx_test::panic_of([&] { dropout_inverted(x, {.generator = Generator(0), .out = x}); });
  EXPECT_EQ(panic.inf_count(), 1);
  EXPECT_TRUE(says(panic.what(), "z[0] = inf, from x = 3e+38"));
  EXPECT_EQ(numbers_of(x), (std::vector<double>{HUGE_VAL, 0, 0, 0}));
}

TEST(RandomGenerator, EachCallTakesOneCount) {
  const Generator generator(11, 3);
  const UniformOptions options{.generator = generator};
  const std::vector<double> first = numbers_of(uniform({9}, options));
  uniform({0}, options);
  const std::vector<double> third = numbers_of(uniform({9}, options));
  EXPECT_EQ(generator.counter(), 6U);
  EXPECT_EQ(generator.seed(), 11U);
  EXPECT_NE(first, third);
  EXPECT_EQ(numbers_of(execute("uniform", {}, {{"shape", 9}, {"seed", 11}, {"counter", 5}}).at(0)), third);
  EXPECT_THROW(execute("uniform", {}, {{"shape", 9}, {"counter", 5}}), ConfigError);

  set_seed(11);
  Generator().reset(Generator().seed(), 3);
  EXPECT_EQ(numbers_of(uniform({9})), first);
  EXPECT_EQ(Generator().counter(), 4U);
}

TEST(RandomGenerator, ThreadsThatShareOneGetDifferentCounts) {
  const auto draw = [](const Generator& generator) {
    return randint({}, {.high = HUGE_VAL, .generator = generator}).item<std::int64_t>();
  };
  const Generator shared(5);
  std::array<std::set<std::int64_t>, 4> drawn;
  {
    std::vector<std::jthread> workers;
    workers.reserve(drawn.size());
    for (auto& own : drawn) {
      workers.emplace_back([&] {
        for (int i = 0; i < 500; ++i) own.insert(draw(shared));
      });
    }
  }
  std::set<std::int64_t> all;
  for (auto& own : drawn) all.merge(own);
  std::set<std::int64_t> wanted;
  for (std::uint64_t counter = 0; counter < 2000; ++counter) wanted.insert(draw(Generator(5, counter)));
  EXPECT_EQ(all, wanted);
}

}  // namespace
}  // namespace opx::test::random_checks
