// This file defines copies, casts and assignment, and the members of Array that run them.

#include "ops/array/copies.hpp"

#include "array/elements/strings.hpp"
#include "array/views.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "opx/creation.hpp"

namespace opx {
namespace {

Array copy_by_name(const Array& x, std::optional<Order> order, Site site) {
  return x.copy(order.value_or(Order::c), site);
}

Array astype_by_name(const Array& x, DType dtype, Site site) { return x.astype(dtype, site); }

Array run_assign(const Call& call, const Array& target) {
  if (!target.has_value()) state_for(call.op->name, target, call.site);  // This throws.
  return dispatch(call, target, {}, [&](Execution& execution) {
    const ArrayState& state = state_for(call.op->name, target, call.site);
    if (execution.dtype() != state.dtype) {
      call.refuse<DTypeError>(
          "x is {} and the target is {}, and opx doesn't promote.\nConvert it: x.astype({}).",
          to_string(execution.dtype()), to_string(state.dtype), enumerator_of(state.dtype));
    }
    if (const Array* const x = call.inputs[0].array;
        x != nullptr && broadcast_shapes(x->shape(), state.layout.shape) != state.layout.shape) {
      call.refuse<ShapeError>(
          "x doesn't broadcast to the target, {}. Counted from the last axis, each of its extents must be "
          "the "
          "same or 1.",
          to_string(state.layout.shape));
    }
    execution.prepare(state.dtype, state.layout.shape);
    execution.map({});
  });
}

Array assign_by_name(const Call& call, const ElementwiseOptions& options) {
  if (!options.out.has_value())
    refuse<ConfigError>("execute(\"assign\")", call.site, "it needs a target. Add {\"out\", array}.");
  return run_assign(call, options.out);
}

consteval Op copying(Op op) {
  op.op_class = OpClass::copy;
  op.dtypes = dtypes::storable;
  op.sharding = Sharding::by_element;
  return op;
}

constexpr std::array copy_rows{
    copying({.name = "copy",
             .panics = Panics::never,
             .only_copies = true,
             .argument = "order",
             .by_name = calling<copy_by_name>,
             .nd4j = "dup, Copy, Identity",
             .summary = "A copy in C or F order"}),
    copying({.name = "astype",
             .panics = Panics::as_cast,
             .argument = "dtype",
             .by_name = calling<astype_by_name>,
             .nd4j = "castTo",
             .summary = "A copy in another dtype",
             .can_be_fused = true}),
    copying({.name = "assign",
             .takes_numbers = true,
             .panics = Panics::never,
             .only_copies = true,
             .by_name = calling<assign_by_name>,
             .nd4j = "CopyPws, Assign",
             .summary = "Writes x, broadcast, into out"}),
    copying({.name = "zeros_like",
             .panics = Panics::never,
             .by_name = calling<zeros_like>,
             .nd4j = "zerosLike",
             .summary = "Zeros of x's shape and dtype"}),
    copying({.name = "ones_like",
             .panics = Panics::never,
             .by_name = calling<ones_like>,
             .nd4j = "Ones",
             .summary = "Ones of x's shape and dtype"}),
};

const OpFamily copy_family(copy_rows);

/// This row isn't in the op table, since `execute` would have no array to run it on. Only reports show it.
constexpr Op full_op = copying({.name = "full", .operands = {"the value"}, .panics = Panics::never});

Array run_like(const Op& op, const Array& x, int value, const Site& site) {
  return dispatch({&op, site, {x}}, [&](Execution& execution) {
    execution.prepare(x.dtype(), x.shape());
    execution.note_elements_read(x, 0);
    execution.map({}, {execution.call().constant(value, x.dtype(), "the value")});
  });
}

Array copy_in_order(const Array& x, Order order, bool unasked, const Site& site) {
  if (is_text(&x)) return copy_of_text(x, order);
  return dispatch({&row(copy_rows, "copy"), site, {x}}, {}, {no_options, order}, [&](Execution& execution) {
    if (unasked) execution.note_copy(x);
    execution.prepare(x.dtype(), x.shape(), order);
    execution.map({});
  });
}

}  // namespace

void fill_new(const Array& x, const Scalar& value, const Site& site) {
  run_assign({&full_op, site, {value}}, x);
}

void copy_converting(const Array& x, const Array& target, const Site& site) {
  dispatch({&row(copy_rows, "copy"), site, {x}}, target, {}, [&](Execution& execution) {
    execution.prepare(target.dtype(), x.shape());
    execution.map({});
  });
}

Array zeros_like(const Array& x, Site site) { return run_like(row(copy_rows, "zeros_like"), x, 0, site); }

Array ones_like(const Array& x, Site site) { return run_like(row(copy_rows, "ones_like"), x, 1, site); }

Array Array::copy(Order order, Site site) const { return copy_in_order(*this, order, false, site); }

Array Array::astype(DType dtype, Site site) const {
  if (dtype == DType::utf8 && is_text(this)) return copy_of_text(*this, order());
  return dispatch({&row(copy_rows, "astype"), site, {*this}}, {}, {no_options, dtype},
                  [&](const Execution& /*execution*/) {
                    return MapStep<1>{{.kind = MapKind::convert}, dtype};
                  });
}

void Array::assign(const Array& source, Site site) const {
  run_assign({&row(copy_rows, "assign"), site, {source}}, *this);
}

void Array::assign(const Scalar& value, Site site) const {
  run_assign({&row(copy_rows, "assign"), site, {value}}, *this);
}

Array Array::reshape(const Dims& shape, Site site) const {
  if (Array view = reshaped_view(*this, shape, site); view.has_value()) return view;
  return reshaped_view(copy_in_order(*this, Order::c, true, site), shape, site);
}

}  // namespace opx
