// Copies, casts and assignment: their rows of the op table, and the members of Array that run them.

#include "ops/array/copies.hpp"

#include <algorithm>

#include "array/elements/strings.hpp"
#include "executioner/execution.hpp"
#include "executioner/options/named_call.hpp"
#include "executioner/sharded.hpp"
#include "opx/creation.hpp"

namespace opx {
namespace {

Results copy_by_name(NamedCall& call) {
  Order order = Order::c;
  call.read("order", order);
  call.check_all_read();
  return call.array(0).copy(order, call.site);
}

Results astype_by_name(NamedCall& call) {
  const DType dtype = call.dtype();
  call.check_all_read();
  return call.array(0).astype(dtype, call.site);
}

Results assign_by_name(NamedCall& call) {
  Array out;
  call.read("out", out);
  call.check_all_read();
  if (!out.has_value())
    refuse<ConfigError>("execute(\"assign\")", call.site, "it needs a target. Add {\"out\", array}.");
  out.assign(call.array(0), call.site);
  return out;
}

template <auto like>
Results like_by_name(NamedCall& call) {
  call.check_all_read();
  return like(call.array(0), call.site);
}

consteval Op copying(Op op) {
  op.op_class = OpClass::copy;
  op.dtypes = dtypes::storable;
  return op;
}

constexpr std::array copy_rows{
    copying({.name = "copy",
             .panics = Panics::never,
             .by_name = copy_by_name,
             .nd4j = "dup, Copy, Identity",
             .summary = "A copy in C or F order"}),
    copying({.name = "astype",
             .panics = Panics::on_new_inf,
             .by_name = astype_by_name,
             .nd4j = "castTo",
             .summary = "A copy in another dtype",
             .can_be_fused = true}),
    copying({.name = "assign",
             .panics = Panics::never,
             .by_name = assign_by_name,
             .nd4j = "CopyPws, Assign",
             .summary = "Writes x, broadcast, into out"}),
    copying({.name = "zeros_like",
             .panics = Panics::never,
             .by_name = like_by_name<zeros_like>,
             .nd4j = "zerosLike",
             .summary = "Zeros of x's shape and dtype"}),
    copying({.name = "ones_like",
             .panics = Panics::never,
             .by_name = like_by_name<ones_like>,
             .nd4j = "Ones",
             .summary = "Ones of x's shape and dtype"}),
};

const OpFamily copy_family(copy_rows);

/// It has no operand to run by name on, so only reports know it.
constexpr Op full_op = copying({.name = "full", .operands = {"the value"}, .panics = Panics::never});

Array run_copy(Execution& execution, DType dtype, const Dims& shape,
               std::optional<Order> order = std::nullopt) {
  execution.prepare(dtype, shape, order);
  execution.map({});
  return execution.finish();
}

void run_assign(const Op& op, const Array& target, Input source, const Site& site) {
  const Call given{&op, site, {source}};
  if (is_sharded(given, target)) {
    if (source.scalar != nullptr) return run_assign(op, shard_of(target)->part, source, site);
    return static_cast<void>(run_sharded(given, target));
  }
  const ArrayState& state = state_for(op.name, target, site);
  Execution execution(given, target);
  if (execution.dtype() != state.dtype) {
    execution.call().refuse<DTypeError>(
        "x is {} and the target is {}, and opx doesn't promote.\nConvert it: x.astype({}).",
        to_string(execution.dtype()), to_string(state.dtype), enumerator_of(state.dtype));
  }
  if (source.array != nullptr &&
      broadcast_shapes(source.array->shape(), state.layout.shape) != state.layout.shape) {
    execution.call().refuse<ShapeError>(
        "x doesn't broadcast to the target, {}. Counted from the last axis, each of its extents must be the "
        "same or 1.",
        to_string(state.layout.shape));
  }
  run_copy(execution, state.dtype, state.layout.shape);
}

Array run_like(const Op& op, const Array& x, int value, const Site& site) {
  const Call given{&op, site, {x}};
  if (is_sharded(given)) return run_sharded(given);
  Execution execution(given);
  execution.prepare(x.dtype(), x.shape());
  execution.map({}, {execution.call().constant(value, x.dtype(), "the value")});
  return execution.finish();
}

Array copy_in_order(const Array& x, Order order, bool unasked, const Site& site) {
  if (is_text(&x)) return copy_of_text(x, order);
  const auto option = one_option("order", order);
  const Call given{&row(copy_rows, "copy"), site, {x}};
  if (is_sharded(given)) return run_sharded(given, {}, OptionsRef(option));
  Execution execution(given, option);
  if (unasked) execution.note_copy(x);
  return run_copy(execution, x.dtype(), x.shape(), order);
}

/// Works out an extent of -1.
Dims complete_shape(const Array& x, Dims shape, const Site& site) {
  const auto refuse_shape = [&](const std::string& problem) {
    refuse<ShapeError>("reshape(" + describe(x) + ")", site, problem);
  };
  const Dims asked = shape;
  std::int64_t* const open = std::find(shape.begin(), shape.end(), -1);
  if (std::count(open, shape.end(), -1) > 1)
    refuse_shape(fmt::format("the shape is {}. Only one extent may be -1.", to_string(asked)));
  if (open != shape.end()) *open = 1;
  if (const auto problem = shape_problem(shape)) refuse_shape(*problem);
  std::int64_t size = 1;
  for (const std::int64_t extent : shape) size *= extent;
  const bool fills = open == shape.end() ? size == x.size() : size > 0 && x.size() % size == 0;
  if (!fills) {
    refuse_shape(
        fmt::format("its {} elements don't fill {}. The extents must multiply to that; one may be -1.",
                    x.size(), to_string(asked)));
  }
  if (open != shape.end()) *open = x.size() / size;
  return shape;
}

}  // namespace

void fill_new(const Array& x, const Scalar& value, const Site& site) { run_assign(full_op, x, value, site); }

void copy_converting(const Array& x, const Array& target, const Site& site) {
  Execution execution({&row(copy_rows, "copy"), site, {x}}, target);
  run_copy(execution, target.dtype(), x.shape());
}

Array zeros_like(const Array& x, Site site) { return run_like(row(copy_rows, "zeros_like"), x, 0, site); }

Array ones_like(const Array& x, Site site) { return run_like(row(copy_rows, "ones_like"), x, 1, site); }

Array Array::copy(Order order, Site site) const { return copy_in_order(*this, order, false, site); }

Array Array::astype(DType dtype, Site site) const {
  if (dtype == DType::utf8 && is_text(this)) return copy_of_text(*this, order());
  const auto option = one_option("dtype", dtype);
  const Call given{&row(copy_rows, "astype"), site, {*this}};
  if (is_sharded(given)) return run_sharded(given, {}, OptionsRef(option));
  Execution execution(given, option);
  if (active_tracer == nullptr) return run_copy(execution, dtype, shape());
  if (!dtypes::storable.has(dtype))
    execution.call().refuse<DTypeError>("numbers can't become {}.", to_string(dtype));
  return active_tracer->note_map(execution.observation(), {}, std::array<Input, 1>{*this}, execution.dtype(),
                                 dtype);
}

void Array::assign(const Array& source, Site site) const {
  run_assign(row(copy_rows, "assign"), *this, source, site);
}

void Array::assign(const Scalar& value, Site site) const {
  run_assign(row(copy_rows, "assign"), *this, value, site);
}

Array Array::reshape(const Dims& shape, Site site) const {
  if (const Shard* const shard = shard_of(*this); shard != nullptr && shard->axis == 0) {
    if (Dims own = complete_shape(*this, shape, site); !own.empty() && own[0] == shard->partition->extent()) {
      own[0] = shard->part.shape()[0];
      return make_sharded({shard->part.reshape(own, site), 0, shard->partition});
    }
  }
  const Layout& layout = state_for("reshape", *this, site).layout;
  Dims complete = complete_shape(*this, shape, site);
  std::optional<Dims> strides = reshaped_strides(layout, complete);
  if (!strides)
    return make_view(copy_in_order(*this, Order::c, true, site), dense_layout(complete, Order::c));
  return make_view(*this, {std::move(complete), std::move(*strides)});
}

}  // namespace opx
