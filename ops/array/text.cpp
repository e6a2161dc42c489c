// Making and comparing arrays of text.

#include "ops/text.hpp"

#include <algorithm>
#include <compare>

#include "array/elements/strings.hpp"
#include "executioner/execution.hpp"
#include "executioner/device/residence.hpp"
#include "opx/creation.hpp"

namespace opx {
namespace {

struct Relation {
  Op op;
  bool (*holds)(std::partial_ordering order);
};

consteval Relation relation(const char* name, bool (*holds)(std::partial_ordering)) {
  return {{.name = name, .op_class = OpClass::pairwise, .dtypes = {DType::utf8}, .operands = {"x", "y"}},
          holds};
}

constexpr std::array relations{
    relation("equal", [](std::partial_ordering order) { return std::is_eq(order); }),
    relation("not_equal", [](std::partial_ordering order) { return std::is_neq(order); }),
    relation("less", [](std::partial_ordering order) { return std::is_lt(order); }),
    relation("less_equal", [](std::partial_ordering order) { return std::is_lteq(order); }),
    relation("greater", [](std::partial_ordering order) { return std::is_gt(order); }),
    relation("greater_equal", [](std::partial_ordering order) { return std::is_gteq(order); }),
};

}  // namespace

Array compare_text(const Call& call, const Array& out) {
  const Array* const x = call.inputs[0].array;
  const Array* const y = call.inputs[1].array;
  if (!is_text(x) || !is_text(y))
    call.refuse<DTypeError>("only one of x and y is utf8. Compare text with text, as in x == \"word\".");
  const Relation& chosen = *std::ranges::find_if(
      relations, [&](const Relation& known) { return std::string_view(known.op.name) == call.op->name; });

  // Text is compared on the CPU, but the mask is to join arrays of the default device.
  const bool out_is_on_gpu = out.has_value() && !is_cpu(out.device());
  Execution execution({&chosen.op, call.site, {*x, *y}}, out_is_on_gpu ? Array() : out);
  const Dims shape = execution.broadcast_shape();
  if (out_is_on_gpu && out.shape() != shape) {
    call.refuse<ShapeError>("out is {}, but the result is {}. Pass an out of that shape.",
                            to_string(out.shape()), to_string(shape));
  }
  const Array& result = execution.prepare(DType::boolean, shape, Order::c);
  const Array dense =
      layout_of(result).dense_c ? result : execution.temporary(DType::boolean, shape, Order::c);
  std::ranges::transform(
      strings_of(x->broadcast_to(shape)), strings_of(y->broadcast_to(shape)),
      reinterpret_cast<bool*>(state_of(dense).address()),
      [&](std::string_view left, std::string_view right) { return chosen.holds(left <=> right); });
  execution.copy(dense, result);
  Array mask = execution.finish();
  if (!out.has_value()) return settle(std::move(mask), default_device(), call.op->name, call.site);
  if (out_is_on_gpu) out.assign(mask.to(out.device(), call.site), call.site);
  return out;
}

Array detail::copy_strings(const std::vector<std::string>& values, const Dims& shape, Site site) {
  if (const auto problem = shape_problem(shape)) refuse<ShapeError>("array", site, *problem);
  if (dense_layout(shape, Order::c).size != std::ssize(values)) {
    refuse<ShapeError>("array", site,
                       fmt::format("{} values don't fill the shape {}. Its extents must multiply to that.",
                                   values.size(), to_string(shape)));
  }
  TextBuilder builder;
  for (const std::string& value : values) {
    if (!is_utf8(value)) {
      refuse<DTypeError>(
          "array", site,
          fmt::format("value {} isn't UTF-8. Convert it, or keep bytes as u8.", builder.size()));
    }
    builder.add(value);
  }
  return std::move(builder).finish(shape);
}

}  // namespace opx
