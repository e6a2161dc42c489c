#include "opx/random.hpp"

#include <algorithm>
#include <cmath>

#include "array/elements/convert.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/random/random_call.hpp"
#include "opx/config.hpp"

namespace opx {
namespace {

using draws::Distribution;

constexpr Allowed from_zero{.least = 0, .in_words = "a finite number from 0"};
/// Counts are computed in f64, which must represent each of them exactly.
constexpr Allowed countable{0, 1e15, "a number from 0 to 1e15"};

consteval Op drawing(const char* name, DTypeSet taken, std::size_t operands, ByName by_name, const char* nd4j,
                     const char* summary) {
  return {.name = name,
          .op_class = OpClass::random,
          .dtypes = taken,
          .operands = {operands > 0 ? "x" : nullptr, operands > 1 ? "y" : nullptr},
          .argument = operands == 0 ? "shape" : nullptr,
          .by_name = by_name,
          .nd4j = nd4j,
          .summary = summary,
          .by_element = true};
}

consteval Op with_shape(Op op) {
  op.argument = "shape";
  return op;
}

/// Marks an op that can't make a NaN or Inf, so that its result isn't checked.
consteval Op unwatched(Op op) {
  op.panics = Panics::never;
  return op;
}

constexpr std::array random_rows{
    unwatched(drawing("uniform", dtypes::floats, 0, calling<uniform>, "UniformDistribution",
                      "Uniform draws from low up to, and never at, high")),
    drawing("normal", dtypes::floats, 0, calling<normal>, "GaussianDistribution",
            "Normal draws with mean loc and standard deviation scale"),
    drawing("lognormal", dtypes::floats, 0, calling<lognormal>, "LogNormalDistribution",
            "The exp of normal draws"),
    drawing("truncated_normal", dtypes::floats, 0, calling<truncated_normal>, "TruncatedNormalDistribution",
            "Normal draws within 2 * scale of loc"),
    drawing("exponential", dtypes::floats, 0, calling<exponential>, "ExponentialDistribution",
            "Exponential draws with mean scale, which is 1 / ND4J's rate"),
    drawing("gamma", dtypes::floats, 0, calling<gamma>, "GammaDistribution",
            "Gamma draws with shape parameter alpha, times scale"),
    unwatched(drawing("bernoulli", dtypes::reals, 0, calling<bernoulli>, "BernoulliDistribution",
                      "1 with probability p, else 0")),
    drawing("binomial", dtypes::numbers, 0, calling<binomial>, "BinomialDistribution, BinomialDistributionEx",
            "The successes in n trials of probability p"),
    drawing("poisson", dtypes::numbers, 0, calling<poisson>, "PoissonDistribution",
            "Poisson draws with mean lam"),
    drawing("randint", dtypes::integers, 0, calling<randint>, "", "Uniform integers from low to high - 1"),
    unwatched(
        with_shape(drawing("choice", dtypes::storable, 1, calling<choice>, "Choice",
                           "Elements of the vector x, drawn with probabilities p and with replacement"))),
    drawing("dropout", dtypes::floats, 1, calling<dropout>, "DropOut", "x with probability keep, else 0"),
    drawing("dropout_inverted", dtypes::floats, 1, calling<dropout_inverted>, "DropOutInverted",
            "x / keep with probability keep, else 0"),
    drawing("alpha_dropout", dtypes::floats, 1, calling<alpha_dropout>, "AlphaDropOut",
            "a * x + b with probability keep, else a * alpha_prime + b"),
    drawing("probabilistic_merge", dtypes::floats, 2, calling<probabilistic_merge>, "ProbablisticMerge",
            "y with probability p, else x"),
};

const OpFamily random_family(random_rows);

/// Returns `out`, or a new array, for an op that has no operand. `like` may supply the default device.
template <class Options>
Array result_of(const Call& call, const Dims& shape, const Options& options, DType usual, const Array& like) {
  const Array& out = options.out;
  if (!out.has_value()) {
    const Device device = options.device     ? *options.device
                          : like.has_value() ? like.device()
                                             : default_device();
    return allocate(options.dtype.value_or(usual), shape, options.order, device, call.op->name, call.site);
  }
  if (options.dtype && *options.dtype != out.dtype()) {
    call.refuse<DTypeError>("out is {}, but dtype is {}. Leave dtype out.", to_string(out.dtype()),
                            to_string(*options.dtype));
  }
  if (options.device && *options.device != out.device()) {
    call.refuse<DeviceError>("out is on {}, but device is {}. Leave device out.", to_string(out.device()),
                             to_string(*options.device));
  }
  return out;
}

/// Runs an op that has no operand. `set_parameters(random)` checks its parameters.
template <class Options, class SetParameters>
Array create(const Op& op, Distribution distribution, const Dims& shape, const Options& options, DType usual,
             const Site& site, const SetParameters& set_parameters) {
  const Call call{&op, site, {}};
  Array like;
  if constexpr (requires { options.p; }) like = options.p.array();
  return dispatch_random(call, distribution, result_of(call, shape, options, usual, like), options,
                         [&](RandomCall& random) {
                           set_parameters(random);
                           random.run(random.dtype(), shape, options.generator);
                         });
}

/// Returns the next lower value of a float dtype. `value` belongs to that dtype, and isn't its lowest.
double value_below(double value, DType dtype) {
  Constant element{};
  convert_element(&value, DType::f64, element.bytes.data(), dtype);
  const std::uint64_t sign = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  const auto bits = element.as<std::uint64_t>();
  return element_as_double(Constant::of(value > 0 ? bits - 1 : (bits | sign) + 1).bytes.data(), dtype);
}

/// Refuses an integer dtype that can't hold the counts.
void check_dtype_holds(const RandomCall& random, double most) {
  if (dtypes::floats.has(random.dtype()) || to_constant(std::ceil(most), random.dtype())) return;
  random.call().refuse<DTypeError>("the draws may reach {:.0f}, which {} can't hold. Use a wider dtype.",
                                   most, to_string(random.dtype()));
}

__extension__ using WideInteger = __int128;

WideInteger whole_number(const Call& call, const char* name, const Scalar& number) {
  if (const auto held = to_constant(number, DType::i64)) return held->as<std::int64_t>();
  if (const auto held = to_constant(number, DType::u64)) return held->as<std::uint64_t>();
  call.refuse<ConfigError>("{} is {}. Pass a whole number of at most 64 bits.", name, to_string(number));
}

/// The offset may bring an overflowing product back into range, so the draw is made at half its size. Halving
/// is exact when both magnitudes are above 1, so no other draw changes.
void set_scale_and_offset(draws::Draw& draw, double scale, double offset) {
  draw.magnification = std::abs(scale) > 1 && std::abs(offset) > 1 ? 2 : 1;
  draw.scale = scale / draw.magnification;
  draw.offset = offset / draw.magnification;
}

Array run_normal(const Op& op, Distribution distribution, const Dims& shape, const NormalOptions& options,
                 const Site& site) {
  return create(op, distribution, shape, options, default_dtype(), site, [&](RandomCall& random) {
    const DType compute = compute_dtype(random.dtype());
    const double loc = random.number("loc", options.loc, compute);
    set_scale_and_offset(random.draw(), random.number("scale", options.scale, compute, from_zero), loc);
  });
}

Array run_dropout(const Op& op, Distribution distribution, const Array& x, const DropoutOptions& options,
                  const Site& site) {
  return dispatch_random({&op, site, {x}}, distribution, options.out, options, [&](RandomCall& random) {
    random.set_probability("keep", options.keep);
    random.run(x.dtype(), x.shape(), options.generator);
  });
}

}  // namespace

Array uniform(const Dims& shape, const UniformOptions& options, Site site) {
  return create(row(random_rows, "uniform"), Distribution::uniform, shape, options, default_dtype(), site,
                [&](RandomCall& random) {
                  const DType dtype = random.dtype();
                  const double low = random.number("low", options.low, dtype);
                  const double high = random.number("high", options.high, dtype);
                  const double asked_width = random.number("high", options.high, DType::f64) -
                                             random.number("low", options.low, DType::f64);
                  if (asked_width < 0) {
                    random.call().refuse<ConfigError>("low is {}, which is above high, {}. Swap them.",
                                                      to_string(options.low), to_string(options.high));
                  }
                  if (asked_width > 0 && low == high) {
                    random.call().refuse<ConfigError>(
                        "low and high, {} and {}, are the same number in {}. Use a wider dtype.",
                        to_string(options.low), to_string(options.high), to_string(dtype));
                  }
                  // The range may be wider than the largest number, but half of it isn't.
                  const double magnification = random.draw().magnification = low < -1 && high > 1 ? 2 : 1;
                  random.draw().offset = low / magnification;
                  random.draw().scale = high / magnification - low / magnification;
                  random.draw().parameter = low == high ? low : value_below(high, dtype);
                });
}

Array normal(const Dims& shape, const NormalOptions& options, Site site) {
  return run_normal(row(random_rows, "normal"), Distribution::normal, shape, options, site);
}

Array lognormal(const Dims& shape, const NormalOptions& options, Site site) {
  return run_normal(row(random_rows, "lognormal"), Distribution::lognormal, shape, options, site);
}

Array truncated_normal(const Dims& shape, const NormalOptions& options, Site site) {
  return run_normal(row(random_rows, "truncated_normal"), Distribution::truncated_normal, shape, options,
                    site);
}

Array exponential(const Dims& shape, const ExponentialOptions& options, Site site) {
  return create(row(random_rows, "exponential"), Distribution::exponential, shape, options, default_dtype(),
                site, [&](RandomCall& random) {
                  random.draw().scale =
                      random.number("scale", options.scale, compute_dtype(random.dtype()), from_zero);
                });
}

Array gamma(const Dims& shape, const GammaOptions& options, Site site) {
  return create(row(random_rows, "gamma"), Distribution::gamma, shape, options, default_dtype(), site,
                [&](RandomCall& random) {
                  random.draw().parameter = random.number("alpha", options.alpha, DType::f64, from_zero);
                  random.draw().scale = random.number("scale", options.scale, DType::f64, from_zero);
                });
}

Array bernoulli(const Dims& shape, const BernoulliOptions& options, Site site) {
  return create(row(random_rows, "bernoulli"), Distribution::bernoulli, shape, options, DType::boolean, site,
                [&](RandomCall& random) { random.set_probabilities(options.p, shape); });
}

Array binomial(const Dims& shape, const BinomialOptions& options, Site site) {
  return create(row(random_rows, "binomial"), Distribution::binomial, shape, options, DType::i64, site,
                [&](RandomCall& random) {
                  const double n = random.draw().parameter =
                      random.number("n", options.n, DType::f64, countable);
                  if (n != std::floor(n))
                    random.call().refuse<ConfigError>("n is {}. Pass a whole number.", n);
                  check_dtype_holds(random, n);
                  random.set_probabilities(options.p, shape);
                });
}

Array poisson(const Dims& shape, const PoissonOptions& options, Site site) {
  return create(row(random_rows, "poisson"), Distribution::poisson, shape, options, DType::i64, site,
                [&](RandomCall& random) {
                  const double mean = random.draw().parameter =
                      random.number("lam", options.lam, DType::f64, countable);
                  check_dtype_holds(random, mean + 10 * std::sqrt(mean));
                });
}

Array randint(const Dims& shape, const RandintOptions& options, Site site) {
  return create(row(random_rows, "randint"), Distribution::randint, shape, options, DType::i64, site,
                [&](RandomCall& random) {
                  if (!options.high) {
                    random.call().refuse<ConfigError>(
                        "high is missing; unlike NumPy's, a lone low isn't taken for it. Pass {{.high = n}} "
                        "for 0 to n - 1, "
                        "or infinity to draw up to the dtype's largest value.");
                  }
                  const std::optional<Constant> real_high = to_constant(*options.high, DType::f64);
                  const bool unbounded = real_high && real_high->as<double>() == HUGE_VAL;
                  const DType dtype = random.dtype();
                  const bool is_signed = dtypes::signed_integers.has(dtype);
                  const WideInteger end = WideInteger{1} << (8 * size_of(dtype) - (is_signed ? 1 : 0));
                  const WideInteger low = whole_number(random.call(), "low", options.low);
                  const WideInteger high =
                      unbounded ? end : whole_number(random.call(), "high", *options.high);
                  if (low < (is_signed ? -end : 0) || low >= end || high > end) {
                    random.call().refuse<DTypeError>(
                        "low is {} and high is {}, and {} can't hold all between. Use a wider dtype.", low,
                        high, to_string(dtype));
                  }
                  if (low >= high) {
                    random.call().refuse<ConfigError>(
                        "low is {} and high is {}, which is never drawn. Pass a high above low.", low, high);
                  }
                  random.draw().least = static_cast<std::uint64_t>(low);
                  random.draw().range = static_cast<std::uint64_t>(high - low - 1);
                });
}

Array choice(const Array& x, const Dims& shape, const ChoiceOptions& options, Site site) {
  return dispatch_random({&row(random_rows, "choice"), site, {x}}, Distribution::choice, options.out, options,
                         [&](RandomCall& random) {
                           if (x.rank() != 1)
                             random.call().refuse<ShapeError>("x isn't a vector. Pass x.reshape({{-1}}).");
                           if (x.size() == 0 && std::find(shape.begin(), shape.end(), 0) == shape.end())
                             random.call().refuse<ShapeError>(
                                 "x is empty, so there is nothing to draw. Pass at least one element.");
                           random.set_weights(options.p);
                           random.draw().range = static_cast<std::uint64_t>(x.size() - 1);
                           random.run(x.dtype(), shape, options.generator);
                         });
}

Array dropout(const Array& x, const DropoutOptions& options, Site site) {
  return run_dropout(row(random_rows, "dropout"), Distribution::dropout, x, options, site);
}

Array dropout_inverted(const Array& x, const DropoutOptions& options, Site site) {
  return run_dropout(row(random_rows, "dropout_inverted"), Distribution::dropout_inverted, x, options, site);
}

Array alpha_dropout(const Array& x, const AlphaDropoutOptions& options, Site site) {
  return dispatch_random(
      {&row(random_rows, "alpha_dropout"), site, {x}}, Distribution::alpha_dropout, options.out, options,
      [&](RandomCall& random) {
        const DType compute = compute_dtype(x.dtype());
        random.set_probability("keep", options.keep);
        draws::Draw& draw = random.draw();
        const double keep = draw.probability;
        draw.parameter = random.number("alpha_prime", options.alpha_prime, compute);
        const double variance = keep + keep * (1 - keep) * draw.parameter * draw.parameter;
        const double deviation = std::isinf(variance)
                                     ? std::sqrt(keep * (1 - keep)) * std::abs(draw.parameter)
                                     : std::sqrt(variance);
        const double a = random.number("a", options.a.value_or(keep > 0 ? 1 / deviation : 0), compute);
        set_scale_and_offset(
            draw, a, random.number("b", options.b.value_or(-a * (1 - keep) * draw.parameter), compute));
        random.run(x.dtype(), x.shape(), options.generator);
      });
}

Array probabilistic_merge(const Array& x, const Array& y, const ProbabilisticMergeOptions& options,
                          Site site) {
  return dispatch_random({&row(random_rows, "probabilistic_merge"), site, {x, y}}, Distribution::merge,
                         options.out, options, [&](RandomCall& random) {
                           random.set_probability("p", options.p);
                           random.run(x.dtype(), random.broadcast_shape(), options.generator);
                         });
}

}  // namespace opx
