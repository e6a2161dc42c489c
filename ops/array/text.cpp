#include "ops/array/text.hpp"

#include <algorithm>
#include <compare>
#include <map>

#include "array/elements/strings.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/dispatch.hpp"
#include "opx/creation.hpp"

namespace opx {

Array compare_text(const Call& call, const Array& out) {
  const Array* const x = call.inputs[0].array;
  const Array* const y = call.inputs[1].array;
  if (!is_text(x) || !is_text(y))
    call.refuse<DTypeError>("only one of x and y is utf8. Compare text with text, as in x == \"word\".");

  // Text is compared on the CPU, but the mask will be used with arrays on the default device.
  const bool out_is_on_gpu = out.has_value() && !is_cpu(out.device());
  Array mask = dispatch(call, out_is_on_gpu ? Array() : out, {}, [&](Execution& execution) {
    const Dims shape = execution.broadcast_shape();
    if (out_is_on_gpu && out.shape() != shape) {
      call.refuse<ShapeError>("out is {}, but the result is {}. Pass an out of that shape.",
                              to_string(out.shape()), to_string(shape));
    }
    const Array& result = execution.prepare(DType::boolean, shape, Order::c);
    const Array dense =
        layout_of(result).dense_c ? result : execution.temporary(DType::boolean, shape, Order::c);
    std::ranges::transform(strings_of(x->broadcast_to(shape)), strings_of(y->broadcast_to(shape)),
                           reinterpret_cast<bool*>(state_of(dense).address()),
                           [&](std::string_view left, std::string_view right) {
                             return call.op->holds_for_text(left <=> right);
                           });
    execution.copy(dense, result);
  });
  if (!out.has_value()) return settle(std::move(mask), default_device(), call.op->name, call.site);
  if (out_is_on_gpu) out.assign(mask.to(out.device(), call.site), call.site);
  return out;
}

UniqueAll distinct_text(const Call& call) {
  const Array& x = *call.inputs[0].array;
  TextBuilder values;
  std::vector<std::int64_t> firsts;
  std::vector<std::int64_t> counts;
  Array inverse = dispatch(call, Array(), {}, [&](Execution& execution) {
    const std::vector<std::string_view> strings = strings_of(x);
    std::map<std::string_view, std::vector<std::int64_t>> positions;
    for (std::int64_t i = 0; i < std::ssize(strings); ++i) positions[strings[i]].push_back(i);
    const Array& result = execution.prepare(DType::i64, x.shape(), Order::c);
    auto* const numbers = reinterpret_cast<std::int64_t*>(state_of(result).address());
    for (const auto& [value, places] : positions) {
      for (const std::int64_t place : places) numbers[place] = std::ssize(firsts);
      values.add(value);
      firsts.push_back(places.front());
      counts.push_back(std::ssize(places));
    }
  });
  const Dims shape{std::ssize(firsts)};
  return {std::move(values).finish(shape), array<std::int64_t>(firsts, shape, call.site),
          settle(std::move(inverse), default_device(), call.op->name, call.site),
          array<std::int64_t>(counts, shape, call.site)};
}

Array as_movable(Array x) {
  static_assert(size_of(DType::utf8) == size_of(DType::c128));
  if (!is_text(&x)) return x;
  const ArrayState& state = state_of(x);
  return make_array(state.buffer, DType::c128, state.layout, state.offset, state);
}

Array text_from_references(const Array& references) {
  const ArrayState& state = state_of(references);
  return copy_of_text(make_array(state.buffer, DType::utf8, state.layout, state.offset, state),
                      references.order());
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
