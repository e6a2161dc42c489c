#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/indexing/steps.hpp"
#include "opx/shapes.hpp"

namespace opx {
namespace {

constexpr const char* repeats_name = "repeats";

std::vector<Array> repeat_by_name(NamedCall& call) {
  std::size_t next_operand = 0;
  const auto options = value_of_parameter<RepeatOptions>(call, next_operand);
  const Array* const counts = std::get_if<Array>(call.find(repeats_name));
  const std::int64_t count = counts == nullptr ? call.required<std::int64_t>(repeats_name) : 0;
  call.check_all_read();
  return results_of(counts != nullptr ? repeat(call.array(0), *counts, options, call.site)
                                      : repeat(call.array(0), count, options, call.site));
}

std::vector<std::string> attributes_of_repeat(const Op& op) {
  std::vector<std::string> names{repeats_name};
  list_attributes_of_parameter<RepeatOptions>(op, names);
  return names;
}

constexpr std::array repeat_rows{
    moving({.name = "repeat",
            .only_copies = true,
            .argument = repeats_name,
            .by_name = {repeat_by_name, attributes_of_repeat, true},
            .nd4j = "Repeat",
            .summary = "Each slice along an axis, several times",
            .sharding = Sharding::along_axis}),
};

const OpFamily repeat_family(repeat_rows);

/// No array has this many elements.
constexpr std::int64_t too_many_repeats = (std::int64_t{1} << 58U) + 1;

/// Checks the counts of the `length` slices. Returns where the copies of each slice end in the result.
Array ends_of_repeats(Execution& execution, const Array& given, std::int64_t length) {
  const Call& call = execution.call();
  const bool holds_integers = given.has_value() && dtypes::integers.has(given.dtype());
  execution.admit(given, holds_integers ? given.dtype() : DType::i64, repeats_name);
  execution.note_bytes(given);
  if (given.rank() > 1 || (given.size() != 1 && given.size() != length)) {
    call.refuse<ShapeError>(
        "repeats is {}, and there are {} slice(s). Give a count for each, or one for all.",
        to_string(given.shape()), length);
  }
  const Array counts = as_indices(execution, execution.resident(given));
  if (const auto bad = first_bad_index(execution, counts, 0, too_many_repeats)) {
    call.refuse<ShapeError>("repeats[{}] is {}. Use counts from 0 to 2^58.", *bad,
                            index_text(execution, given, counts, *bad));
  }
  Array ends = execution.temporary(DType::i64, {length}, Order::c);
  execution.copy(counts, ends);
  accumulate_in_place(execution, ends);
  if (first_bad_index(execution, ends, 0, too_many_repeats))
    call.refuse<ShapeError>("the repeats add up to more than 2^58, which is too large. Use smaller counts.");
  return ends;
}

/// Returns the slice of x that each of the result's `total` slices copies: the number of ends up to there.
Array sources_of_repeats(Execution& execution, const Array& ends, std::int64_t total) {
  const Array marks = execution.temporary(DType::i64, {total + 1}, Order::c);
  const Array one = execution.temporary(DType::i64, {}, Order::c);
  fill_unchecked(execution, marks, 0);
  fill_unchecked(execution, one, 1);
  execution.run_unchecked(plan_scatter_add(make_view(one, {ends.shape(), {0}}), 0, ends, marks));
  accumulate_in_place(execution, marks);
  return stretch_of(marks, 0, 0, total);
}

void write_repeated(Execution& execution, const Array& x, std::size_t axis, std::int64_t count,
                    const Array& z) {
  const std::int64_t step = z.strides()[axis];
  // An axis for the copies would make too short an inner loop, or one axis too many.
  if ((count <= 4 && step == 1) || x.shape().size() == max_rank) {
    const Layout every_nth(x.shape(), spliced(z.strides(), axis, 1, {step * count}));
    for (std::int64_t copy = 0; copy < count; ++copy)
      execution.map_unchecked({}, {x}, make_view(z, every_nth, copy * step));
    return;
  }
  const Dims shape = spliced(x.shape(), axis + 1, 0, {count});
  execution.map_unchecked({}, {make_view(x, {shape, spliced(x.strides(), axis + 1, 0, {0})})},
                          make_view(z, {shape, spliced(z.strides(), axis, 1, {step * count, step})}));
}

/// `count` applies if `counts` is null.
Array run_repeat(const Array& x, const Array* counts, std::int64_t count, const RepeatOptions& options,
                 const Site& site) {
  const Call call{&row(repeat_rows, "repeat"), site, {x}};
  const OptionsRef all = counts != nullptr ? OptionsRef(options, *counts) : OptionsRef(options, count);
  return dispatch(call, options.out, all, [&](Execution& execution) {
    Dims shape = options.axis ? x.shape() : Dims{x.size()};
    const std::size_t axis = checked_axis(call, options.axis.value_or(0), shape.size());
    const std::int64_t length = shape[axis];
    Array ends;
    if (counts != nullptr) {
      ends = ends_of_repeats(execution, *counts, length);
      if (length > 0) shape[axis] = execution.read(stretch_of(ends, 0, length - 1, 1));
    } else if (count < 0 || __builtin_mul_overflow(length, count, &shape[axis])) {
      call.refuse<ShapeError>("repeats is {}. Use 0 or more, and a result of at most 2^58 elements.", count);
    }
    const Array& z = execution.prepare(x.dtype(), shape, Order::c);
    if (z.size() == 0) return;
    const Array source = options.axis ? execution.resident(x) : flattened(execution, execution.resident(x));
    write_clear(execution, z, may_overlap(source, z), [&](const Array& target) {
      if (!ends.has_value()) return write_repeated(execution, source, axis, count, target);
      execution.run(plan_gather(source, axis, sources_of_repeats(execution, ends, shape[axis]), target));
    });
  });
}

}  // namespace

Array repeat(const Array& x, std::int64_t repeats, const RepeatOptions& options, Site site) {
  return run_repeat(x, nullptr, repeats, options, site);
}

Array repeat(const Array& x, const Array& repeats, const RepeatOptions& options, Site site) {
  return run_repeat(x, &repeats, 0, options, site);
}

}  // namespace opx
