#include "ops/random/random_call.hpp"

#include <cmath>

#include "array/elements/convert.hpp"
#include "executioner/options/named_call.hpp"
#include "ops/array/reads.hpp"
#include "ops/random/generator.hpp"

namespace opx {

namespace {

constexpr Allowed probability{0, 1, "a probability, from 0 to 1"};

/// Returns how far from 1 `choice`'s probabilities may sum: about the square root of the dtype's epsilon.
double slack_of(DType dtype) {
  switch (dtype) {
    case DType::bf16: return 0x1p-4;
    case DType::f16: return 0x1p-5;
    case DType::f32: return 0x1p-12;
    default: return 0x1p-26;
  }
}

}  // namespace

RandomCall::RandomCall(Execution& execution, draws::Distribution distribution, OptionsRef options)
    : execution_(execution), options_(options) {
  plan_.draw.distribution = distribution;
}

double RandomCall::number(const char* name, const Scalar& given, DType in, const Allowed& allowed) const {
  const auto exact = call().constant(given, DType::f64, name).as<double>();
  if (!(exact >= allowed.least && exact <= allowed.most))
    call().refuse<ConfigError>("{} is {}. Pass {}.", name, to_string(given), allowed.in_words);
  const double rounded = element_as_double(call().constant(given, in, name).bytes.data(), in);
  if (std::isinf(rounded)) {
    call().refuse<ConfigError>("{} is {}, which is too large for {}. Use a wider dtype.", name,
                               to_string(given), to_string(in));
  }
  return rounded;
}

void RandomCall::set_probability(const char* name, const Scalar& given) {
  plan_.draw.probability = number(name, given, DType::f64, probability);
}

void RandomCall::admit_probabilities(const Array& p) const {
  execution_.admit(p, p.has_value() && dtypes::floats.has(p.dtype()) ? p.dtype() : DType::f64, "p");
  execution_.note_bytes(p);
}

void RandomCall::set_probabilities(const Probability& given, const Dims& shape) {
  if (given.number()) return set_probability("p", *given.number());
  const Array& p = given.array();
  admit_probabilities(p);
  if (broadcast_shapes(p.shape(), shape) != shape) {
    call().refuse<ShapeError>(
        "p is {}, which doesn't broadcast to the shape {}. Counted from the last axis, each of its extents "
        "must "
        "be the same or 1.",
        to_string(p.shape()), to_string(shape));
  }
  const std::int64_t one =
      p.dtype() == DType::f64 ? std::bit_cast<std::int64_t>(1.0) : std::bit_cast<std::int32_t>(1.0F);
  if (const std::int64_t outside = execution_.count(p, {.ends = {0, one}, .inverted = true}))
    call().refuse<ConfigError>("p has {} value(s) that are NaN or outside [0, 1]. Pass probabilities.",
                               outside);
  probabilities_ = &p;
}

// The running sums are computed on the host, so that every device uses the same ones.
void RandomCall::set_weights(const Array& p) {
  if (!p.has_value()) return;
  admit_probabilities(p);
  const Dims& shape = call().inputs[0].array->shape();
  if (p.shape() != shape) {
    call().refuse<ShapeError>("p is {}, but x is {}. Give each element of x a probability.",
                              to_string(p.shape()), to_string(shape));
  }
  const Array host = on_host(call().op->name, p, call().site);
  const std::byte* const first = state_of(host).address();
  const std::int64_t step = host.strides()[0] * size_of(p.dtype());
  totals_ = allocate(DType::f64, shape, Order::c, Device::cpu(), call().op->name, call().site);
  const std::span totals(reinterpret_cast<double*>(state_of(totals_).address()),
                         static_cast<std::size_t>(p.size()));
  double sum = 0;
  for (std::int64_t i = 0; i < std::ssize(totals); ++i) {
    const double each = element_as_double(first + i * step, p.dtype());
    if (!(each >= 0)) call().refuse<ConfigError>("p[{}] is {}. Pass {}.", i, each, probability.in_words);
    totals[i] = sum += each;
  }
  if (std::abs(sum - 1) > slack_of(p.dtype()))
    call().refuse<ConfigError>("p sums to {}, not 1. Divide it by its sum.", sum);
  for (double& total : totals) total /= sum;
}

void RandomCall::plan_loop(const ArrayState* x, const ArrayState* y, const ArrayState& z) {
  const std::array<const ArrayState*, slot_count> arrays{x, y, nullptr, &z};
  Loop& loop = plan_.loop;
  for (std::size_t axis = z.layout.rank(); axis-- > 0;) {
    Axis next{z.layout.shape[axis], {}, loop.size};
    bool seamless = loop.rank > 0;
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      if (arrays[slot] != nullptr)
        next.strides[slot] = broadcast_stride(arrays[slot]->layout, axis, z.layout.rank());
      seamless = seamless && next.strides[slot] == loop.end()[-1].strides[slot] * loop.end()[-1].extent;
    }
    if (seamless) {
      loop.end()[-1].extent *= next.extent;
      loop.size *= next.extent;
    } else {
      loop.add(next);
    }
  }
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    if (arrays[slot] != nullptr) point_at(plan_.views[slot], *arrays[slot]);
  }
}

void RandomCall::operator()(Attributes& attributes) const {
  options_.put_into(attributes, *call().op);
  attributes.insert({{NamedCall::seed_name, plan_.draw.seed}, {NamedCall::counter_name, plan_.draw.counter}});
  if (call().op->argument != nullptr) attributes.emplace(call().op->argument, shape_);
}

void RandomCall::run(DType dtype, const Dims& shape, const Generator& generator) {
  detail::GeneratorState& state = detail::GeneratorAccess::state(generator);
  // Listeners see these values. The counter advances only once nothing can refuse the op.
  plan_.draw.counter = state.counter;
  plan_.draw.seed = state.seed;
  shape_ = shape;
  execution_.note_options(OptionsRef(*this));
  const bool chooses = plan_.draw.distribution == draws::Distribution::choice;
  const Array& z = execution_.prepare(dtype, shape, chooses ? std::optional(Order::c) : std::nullopt);
  const Array p = probabilities_ != nullptr ? execution_.resident(*probabilities_) : Array();
  const ArrayState* const x = p.has_value() ? &state_of(p) : execution_.source(0).array;
  const ArrayState* const y = execution_.source(1).array;
  // The result is checked after it is written, against operands that must still be intact.
  const auto clashes = [&](const ArrayState* input) {
    return input != nullptr && may_overlap(*input, state_of(z)) &&
           (chooses || execution_.watches() || !same_elements(*input, state_of(z)));
  };
  const Array target = clashes(x) || clashes(y) ? execution_.temporary(dtype, shape, Order::c) : z;
  if (chooses) {
    point_at(plan_.pool, *x);
    plan_.pool_stride = x->layout.strides[0];
    if (totals_.has_value()) point_at(plan_.totals, state_of(execution_.resident(totals_)));
  }

  plan_.draw.counter = state.counter++;
  plan_.draw.seed = state.seed;
  if (z.size() == 0) return;

  plan_loop(chooses ? nullptr : x, y, state_of(target));
  execution_.run_unchecked(plan_);
  const auto operand = [&](std::size_t place) {
    return call().inputs[place].array != nullptr ? execution_.source(place) : Source();
  };
  execution_.inspect(target, {operand(0), operand(1)});
  execution_.copy(target, z);
}

}  // namespace opx
