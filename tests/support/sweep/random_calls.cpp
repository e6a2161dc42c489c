#include "support/sweep/random_calls.hpp"

#include <algorithm>
#include <cmath>

namespace opx::test {
namespace {

Real random_integer(Random& random, DType dtype, Data data) {
  if (dtype == DType::boolean) return data == Data::positive || random.one_in(2) ? 1 : 0;
  if (data == Data::positive) return 1 + random.below(100);
  if (data == Data::ties) return random.below(4) - (format_of(dtype).lowest < 0 ? 2 : 0);
  if (data == Data::factors) return from_bits(dtype, random.bits() | 1U);
  if (data == Data::mixed) {
    const Real value = from_bits(dtype, random.bits());
    return value == 0 ? 1 : value;
  }
  // The magnitudes have every bit length, or most quotients would be 0 or 1.
  const std::int64_t shift = random.below(64);
  return from_bits(dtype, static_cast<std::uint64_t>(static_cast<std::int64_t>(random.bits()) >> shift));
}

Real random_float(Random& random, DType dtype, Data data, std::int64_t count) {
  if (data == Data::wild) return from_bits(dtype, random.bits());
  if (data == Data::positive) return random.uniform(0.5, 8);
  if (data == Data::mixed) return random.uniform(-8, 8);
  if (data == Data::ties) return random.pick({-2.0, -1.0, -0.0, 0.0, 1.0});
  const double magnitude = random.below(count) < 24 ? std::exp2(random.uniform(-1, 1)) : 1;
  return random.one_in(2) ? magnitude : -magnitude;
}

Data data_for(Random& random, const std::string& op, DType dtype) {
  if (op == "prod" && !random.one_in(8)) return Data::factors;
  // Among wild floats, a sum would be its largest term, and a dropped element would not show.
  const bool adds_up = op == "sum" || op == "prod" || op == "mean" || takes_ddof(op);
  const bool avoids_zero = op == "divide" && !format_of(dtype).is_float && !random.one_in(4);
  if ((adds_up && format_of(dtype).is_float) || avoids_zero)
    return random.pick({Data::positive, Data::mixed});
  return random.pick({Data::wild, Data::wild, Data::positive, Data::mixed, Data::ties});
}

// Inputs may also repeat elements, by a stride of zero or as a sliding window.
Shape input_strides(Random& random, const Shape& shape) {
  Shape strides = random_strides(random, shape);
  if (random.one_in(12)) {
    for (std::int64_t& stride : strides) stride = random.below(9) - 4;
  } else if (!shape.empty() && random.one_in(6)) {
    strides[random.below(std::ssize(shape))] = 0;
  }
  return strides;
}

Shape shrink_for_broadcast(Random& random, Shape shape) {
  if (!random.one_in(3)) return shape;
  if (random.one_in(2)) shape.erase(shape.begin(), shape.begin() + random.below(std::ssize(shape) + 1));
  for (std::int64_t& extent : shape) {
    if (random.one_in(3)) extent = 1;
  }
  return shape;
}

void choose_reduction_options(Random& random, Call& call) {
  const View& x = call.inputs[0];
  const std::int64_t rank = std::ssize(x.shape);
  if (!random.one_in(5)) {
    Shape axes;
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      if (random.one_in(2)) axes.push_back(random.one_in(3) ? axis - rank : axis);
    }
    if (!axes.empty() && random.one_in(8)) axes.push_back(random.pick(axes));
    random.shuffle(axes);
    call.axes = axes;
  }
  call.keep_dims = random.one_in(3);
  if (takes_ddof(call.op)) call.ddof = random.pick({0, 1, 1, 2, 5});
  if (takes_dtype_option(call.op) && random.one_in(2)) {
    const DType dtype = random.pick(all_dtypes);
    if (dtype != DType::boolean && may_widen(call.op, x.dtype, dtype)) call.dtype = dtype;
  }
}

// Puts the views in one new block of memory: exactly over each other, a few elements apart, or anywhere.
void place_together(Random& random, const std::vector<View*>& views) {
  std::int64_t widest = 0;
  for (const View* view : views) widest = std::max(widest, view->bytes_spanned());
  const std::int64_t scatter = random.pick<std::int64_t>({1, 1, 24, widest + 1});
  const std::int64_t margin =
      random.one_in(3) ? 0 : 8 * random.below(10);  // Without one, ASan catches strays.
  const bool staged = default_device() != Device::cpu() && random.one_in(6);
  std::int64_t end = 0;
  const auto memory = std::make_shared<Bytes>();
  for (View* view : views) {
    const std::int64_t bytes = format_of(view->dtype).bytes;
    const std::int64_t start = margin + random.below(scatter) / bytes * bytes;
    view->memory = memory;
    view->staged = staged;
    view->offset = start + view->bytes_before();
    end = std::max(end, start + view->bytes_spanned());
  }
  memory->assign(end + margin, filler);
}

void place_operands(Random& random, Call& call) {
  std::vector<View*> together;
  if (!random.one_in(3)) {
    const Shape shape = result_shape(call);
    together.push_back(&call.out.emplace(View{result_dtype(call), shape, random_strides(random, shape)}));
  }
  for (View& input : call.inputs) {
    // Often all operands have one layout, as that is when the fast paths run.
    if (call.out && input.shape == call.out->shape && random.one_in(2)) input.strides = call.out->strides;
    if (random.one_in(2)) {
      together.push_back(&input);
    } else {
      place_together(random, {&input});
    }
  }
  place_together(random, together);
}

void fill(Random& random, const std::string& op, const View& input) {
  Values values = random_values(random, input.dtype, size_of(input.shape), data_for(random, op, input.dtype));
  if (format_of(input.dtype).is_float && !values.empty()) {
    while (random.one_in(3)) {
      const Real special = random.pick({not_a_number, infinity, -infinity, 0.0L});
      values[random.below(std::ssize(values))] = special;
    }
  }
  input.write(values);
}

}  // namespace

Values random_values(Random& source, DType dtype, std::int64_t count, Data data) {
  Random random = source.for_bulk_data();
  Values values(count);
  for (Real& value : values) {
    if (data == Data::wild && random.one_in(6)) {
      value = random.pick(edge_values(dtype));
    } else if (format_of(dtype).is_float) {
      value = random_float(random, dtype, data, count);
    } else {
      value = random_integer(random, dtype, data);
    }
  }
  return values;
}

DType random_dtype(Random& random, const std::string& op) {
  const DType dtype = random.one_in(2) ? random.pick(all_dtypes) : DType::f32;
  return takes(op, dtype) ? dtype : DType::f64;
}

Shape random_shape(Random& random, std::int64_t budget) {
  Shape shape(random.pick({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7}));
  for (std::int64_t left = std::ssize(shape); left > 0; --left) {
    const auto share = static_cast<std::int64_t>(2 * std::pow(budget, 1.0 / static_cast<double>(left)));
    const std::int64_t extent = 1 + random.below(std::min(budget, random.one_in(4) ? 5 : share));
    shape[left - 1] = extent;
    budget /= extent;
  }
  if (!shape.empty() && random.one_in(16)) shape[0] = 0;
  random.shuffle(shape);
  return shape;
}

Predicate random_predicate(Random& random, DType dtype, const Values& values, std::int64_t terms) {
  std::vector<Predicate> parts;
  for (std::int64_t left = 1 + random.below(terms); left > 0; --left) {
    const Real value = random.pick(values.empty() ? edge_values(dtype) : values);
    const double epsilon = random.pick({0.0, cond::default_epsilon, 1.0, 2.5});
    const Predicate part = random.pick(predicates(dtype, value, epsilon));
    parts.push_back(random.one_in(4) ? opposite(part) : part);
  }
  while (parts.size() > 1) {
    const auto left = parts.begin() + random.below(std::ssize(parts) - 1);
    *left = random.one_in(2) ? both(left[0], left[1]) : either(left[0], left[1]);
    if (random.one_in(4)) *left = opposite(*left);
    parts.erase(left + 1);
  }
  return parts[0];
}

Call plain_call(Random& random, const std::string& op, DType dtype, const Shape& shape,
                const Shape& strides) {
  Data data = Data::mixed;
  if (op == "prod") data = Data::factors;
  if (op == "log" || op == "sqrt") data = Data::positive;
  std::vector<View> inputs(arity(op));
  for (View& input : inputs) {
    input = view_of(dtype, random_values(random, dtype, size_of(shape), data), shape, strides);
  }
  return {op, inputs};
}

std::int64_t random_budget(Random& random, std::int64_t most) {
  const std::int64_t step = random.below(100);
  return 4 + most * step * step / 10000;
}

Call random_call(Random& random, const std::string& op, DType dtype, std::int64_t budget) {
  Call call{.op = op};
  const Shape shape = random_shape(random, budget);
  const bool with_number = arity(op) == 2 && random.one_in(4);
  const int arrays = with_number ? 1 : arity(op);
  for (int i = 0; i < arrays; ++i) {
    const Shape own = arrays == 2 ? shrink_for_broadcast(random, shape) : shape;
    call.inputs.push_back({dtype, own, input_strides(random, own)});
  }
  if (reduces(op)) choose_reduction_options(random, call);
  place_operands(random, call);
  for (const View& input : call.inputs) fill(random, op, input);
  if (with_number) {
    // Whether an empty array may be divided by zero is left open.
    const Data data = size_of(shape) == 0 ? Data::positive : data_for(random, op, dtype);
    call.number = NumberOperand{random_values(random, dtype, 1, data)[0], random.one_in(2)};
  }
  if (takes_condition(op)) call.predicate = random_predicate(random, dtype, call.inputs[0].read(), 3);
  return call;
}

}  // namespace opx::test
