#include <algorithm>

#include "support/sweep/movement_support.hpp"

namespace opx::test::movement {

void check_take(Trial& trial, const Tensor& x, const Tensor& indices, std::optional<std::int64_t> axis) {
  const Shape shape = axis ? x.shape : Shape{size_of(x.shape)};
  const std::int64_t along = (axis.value_or(0) + std::ssize(shape)) % std::ssize(shape);
  Tensor wanted{x.dtype, shape};
  wanted.shape.insert(wanted.shape.erase(wanted.shape.begin() + along), indices.shape.begin(),
                      indices.shape.end());
  const auto [outer, length, inner] = around(shape, along);
  for (std::int64_t before = 0; before < outer; ++before) {
    for (const Value given : indices.values) {
      const std::int64_t index = (static_cast<std::int64_t>(given.real()) + length) % length;
      for (std::int64_t after = 0; after < inner; ++after)
        wanted.values.push_back(x.values[(before * length + index) * inner + after]);
    }
  }
  Attributes attributes;
  if (axis) attributes["axis"] = *axis;
  if (axis == 1) attributes["out"] = trial.place_out(x.dtype, wanted.shape);
  trial.note = to_string(indices.dtype) + to_string(Dims(indices.shape)) + " along " + std::to_string(along);
  trial.expect(trial.run({trial.place(x), trial.place(indices)}, attributes).at(0), wanted);
}

namespace {

/// Returns the row-major position in an array of `shape` that each of the indices, already broadcast, picks.
Shape positions_along(const Shape& shape, const Tensor& indices, std::int64_t axis) {
  Shape positions;
  for (std::int64_t i = 0; i < std::ssize(indices.values); ++i) {
    Shape index = index_of(i, indices.shape);
    index[axis] = static_cast<std::int64_t>(indices.values[i].real()) + shape[axis];
    std::int64_t position = 0;
    for (std::size_t each = 0; each < shape.size(); ++each)
      position = position * shape[each] + index[each] % shape[each];
    positions.push_back(position);
  }
  return positions;
}

Tensor broadcast_beside(const Tensor& indices, Shape shape, std::int64_t axis) {
  shape[axis] = 1;
  return indices.broadcast_to(common_shape({indices, {.shape = shape}}));
}

}  // namespace

void check_put_along_axis(Trial& trial, const Tensor& target, const Tensor& indices, const Tensor& values,
                          std::int64_t axis) {
  const Tensor all = broadcast_beside(indices, target.shape, axis);
  const Shape positions = positions_along(target.shape, all, axis);
  const Tensor each = values.broadcast_to(all.shape);
  Tensor wanted = target;
  for (std::size_t i = 0; i < positions.size(); ++i) wanted.values[positions[i]] = each.values[i];
  trial.note = to_string(Dims(indices.shape)) + " along " + std::to_string(axis);
  const Array written = trial.place_out(target);
  trial.expect_returned(
      written, trial.run({written, trial.place(indices), trial.place(values)}, {{"axis", axis}}).at(0));
  trial.expect(written, wanted);
}

void check_scatter_add(Trial& trial, const Tensor& target, const Tensor& indices, const Tensor& values,
                       std::optional<std::int64_t> axis) {
  Shape shape = axis ? target.shape : Shape{size_of(target.shape)};
  const auto [outer, length, inner] = around(shape, axis.value_or(0));
  shape.insert(shape.erase(shape.begin() + axis.value_or(0)), indices.shape.begin(), indices.shape.end());
  const Tensor each = values.broadcast_to(shape);
  Tensor wanted = target;
  std::vector<Real> magnitudes(target.values.size());
  std::size_t next = 0;
  for (std::int64_t before = 0; before < outer; ++before) {
    for (const Value given : indices.values) {
      const std::int64_t first =
          before * length + (static_cast<std::int64_t>(given.real()) + length) % length;
      for (std::int64_t at = first * inner; at < (first + 1) * inner; ++at, ++next) {
        magnitudes[at] += std::abs(wanted.values[at].real()) + std::abs(each.values[next].real());
        wanted.values[at] += each.values[next];
        if (integers.has(target.dtype))
          wanted.values[at] = from_bits(target.dtype, bits_of(wanted.values[at].real()));
      }
    }
  }
  // The bound is that of plain sums in f32 or f64, and of one rounding to the dtype.
  const Real unit =
      floats.has(target.dtype) ? epsilon_of(target.dtype == DType::f64 ? DType::f64 : DType::f32) : 0;
  std::vector<Tolerance> bounds;
  bounds.reserve(magnitudes.size());
  for (const Real magnitude : magnitudes) bounds.push_back({.ulps = 0.5, .absolute = magnitude * unit});
  trial.note = to_string(Dims(indices.shape)) + " into " + to_string(Dims(target.shape));
  const Array written = trial.place_out(target);
  Attributes attributes;
  if (axis) attributes["axis"] = *axis;
  trial.expect_returned(written,
                        trial.run({written, trial.place(indices), trial.place(values)}, attributes).at(0));
  trial.expect_each(written, wanted, bounds);
}

void check_nonzero(Trial& trial, const Tensor& x) {
  std::vector<Tensor> wanted(x.shape.size(), {DType::i64, {0}});
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    if (x.values[i] == Value(0)) continue;
    const Shape index = index_of(i, x.shape);
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      wanted[axis].values.emplace_back(index[axis]);
      ++wanted[axis].shape[0];
    }
  }
  const std::vector<Array> indices = trial.run({trial.place(x)});
  if (!trial.expect(indices.size() == wanted.size(), "there is a vector for each axis")) return;
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) trial.expect(indices[axis], wanted[axis]);
}

void check_extract(Trial& trial, const Tensor& mask, const Tensor& x) {
  Tensor wanted{x.dtype};
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    if (mask.values[i] != Value(0)) wanted.values.push_back(x.values[i]);
  }
  wanted.shape = {std::ssize(wanted.values)};
  trial.expect(trial.run({trial.place(mask), trial.place(x)}).at(0), wanted);
}

namespace {

/// The parts have the result's rank.
void check_join(Trial& trial, const std::vector<Tensor>& parts, std::int64_t axis, bool passes_out) {
  const std::int64_t along = axis < 0 ? axis + std::ssize(parts[0].shape) : axis;
  Tensor wanted{trial.dtype, parts[0].shape};
  wanted.shape[along] = 0;
  std::vector<Array> arrays;
  for (Tensor part : parts) {
    wanted.shape[along] += part.shape[along];
    if (trial.op == "stack") part.shape.erase(part.shape.begin() + along);
    arrays.push_back(trial.place(part));
  }
  for (std::int64_t outer = 0; outer < around(wanted.shape, along).outer; ++outer) {
    for (const Tensor& part : parts) {
      const std::int64_t run = part.shape[along] * around(part.shape, along).inner;
      for (std::int64_t i = 0; i < run; ++i) wanted.values.push_back(part.values[outer * run + i]);
    }
  }
  Attributes attributes{{"axis", axis}};
  if (passes_out) attributes["out"] = trial.place_out(wanted.dtype, wanted.shape);
  trial.note = "along " + std::to_string(axis);
  trial.expect(trial.run(arrays, attributes).at(0), wanted);
}

void check_joins(Trial& trial) {
  for (const std::int64_t axis : {0, 1, -1}) {
    std::vector<Tensor> parts;
    for (const std::int64_t extent : {2, 0, 1, 5, 3}) {
      Shape shape{3, trial.extent(2), 5};
      shape[(axis + 3) % 3] = trial.op == "stack" ? 1 : extent;
      parts.push_back(trial.draw(shape));
    }
    check_join(trial, parts, axis, axis == 1);
  }
}

void check_takes(Trial& trial) {
  const Tensor x = trial.draw({4, 5, 19});
  const auto indices = [&](const Shape& shape, Real extent) {
    return trial.draw(trial.pick(integer_dtypes), shape, {-extent, extent - 1});
  };
  check_take(trial, x, indices({trial.extent(7)}, 4), 0);
  check_take(trial, x, indices({2, trial.extent(3)}, 5), 1);
  check_take(trial, x, indices({3, trial.extent(11)}, 19), -1);
  check_take(trial, x, indices({}, 5), 1);
  check_take(trial, x, indices({2, trial.extent(9)}, 380), std::nullopt);
}

Tensor draw_indices_into(Trial& trial, const Shape& shape, Real extent) {
  return trial.draw(trial.pick(integer_dtypes), shape, {-extent, extent - 1});
}

void check_takes_along_axis(Trial& trial) {
  const Tensor x = trial.draw({4, 1, 19});
  const std::int64_t some = trial.extent(7);
  for (const auto& [shape, axis] :
       {std::pair{Shape{some, 1, 19}, 0}, {{4, some, 1}, 1}, {{1, 3, some}, 2}, {{some, 2, 1}, 0}}) {
    const Tensor indices = draw_indices_into(trial, shape, x.shape[axis]);
    const Tensor all = broadcast_beside(indices, x.shape, axis);
    Tensor wanted{x.dtype, all.shape};
    for (const std::int64_t position : positions_along(x.shape, all, axis))
      wanted.values.push_back(x.values[position]);
    Attributes attributes;
    if (axis != 2) attributes = {{"axis", axis}, {"out", trial.place_out(x.dtype, all.shape)}};
    trial.note = to_string(Dims(shape));
    trial.expect(trial.run({trial.place(x), trial.place(indices)}, attributes).at(0), wanted);
  }
}

void check_puts_along_axis(Trial& trial) {
  const Tensor target = trial.draw({4, 3, 11});
  const auto check = [&](const Shape& indices, const Shape& values, std::int64_t axis) {
    check_put_along_axis(trial, target, draw_indices_into(trial, indices, target.shape[axis]),
                         trial.draw(values), axis);
  };
  check({trial.extent(7), 1, 1}, {trial.extent(7), 3, 11}, 0);
  check({4, trial.extent(2), 11}, {11}, 1);
  check({1, 3, trial.extent(70)}, {4, 1, trial.extent(70)}, 2);
  check({4, 3, 1}, {}, 2);
}

void check_scatter_adds(Trial& trial) {
  const Tensor target = trial.draw({4, 3, 11});
  const auto check = [&](const Shape& indices, const Shape& values, std::optional<std::int64_t> axis) {
    check_scatter_add(trial, target, draw_indices_into(trial, indices, axis ? target.shape[*axis] : 132),
                      trial.draw(values), axis);
  };
  check({trial.extent(5)}, {trial.extent(5), 3, 11}, 0);
  check({2, trial.extent(3)}, {2, 1, 1}, 1);
  check({trial.extent(20)}, {4, 3, trial.extent(20)}, 2);
  check({}, {3}, 2);
  check({2, trial.extent(9)}, {trial.extent(9)}, std::nullopt);
}

void check_tear(Trial& trial) {
  const Tensor x = trial.draw({3, trial.extent(4), 5});
  for (const Shape& axes : {Shape{1}, Shape{0, 2}, Shape{0, 1, 2}}) {
    Shape piece;
    std::int64_t count = 1;
    const auto runs = [&](std::int64_t axis) {
      return std::find(axes.begin(), axes.end(), axis) != axes.end();
    };
    for (std::int64_t axis = 0; axis < 3; ++axis) {
      if (runs(axis)) piece.push_back(x.shape[axis]);
      if (!runs(axis)) count *= x.shape[axis];
    }
    std::vector<Tensor> wanted(count, {x.dtype, piece});
    for (std::size_t i = 0; i < x.values.size(); ++i) {
      const Shape index = index_of(i, x.shape);
      std::int64_t number = 0;
      for (std::int64_t axis = 0; axis < 3; ++axis)
        number = runs(axis) ? number : number * x.shape[axis] + index[axis];
      wanted[number].values.push_back(x.values[i]);
    }
    trial.note = "along " + to_string(Dims(axes));
    const std::vector<Array> pieces = trial.run({trial.place(x)}, {{"axes", axes}});
    if (!trial.expect(pieces.size() == wanted.size(), "there is an array for each TAD")) continue;
    for (std::size_t i = 0; i < pieces.size(); ++i) trial.expect(pieces[i], wanted[i]);
  }
}

void check_choose(Trial& trial) {
  const Tensor x = trial.draw({3, trial.extent(37)});
  Tensor wanted{x.dtype};
  for (const Value value : x.values) {
    if (value.real() >= 1 && value.real() != 5) wanted.values.push_back(value);
  }
  wanted.shape = {std::ssize(wanted.values)};
  const Condition condition =
      x.dtype == DType::boolean ? cond::greater(0) : cond::greater_equal(1) && cond::not_equal(5);
  trial.expect(trial.run({trial.place(x)}, {{"condition", condition}}).at(0), wanted);
}

const References rearrange_references({
    {"concatenate", every_dtype, check_joins},
    {"stack", every_dtype, check_joins},
    {"take", every_dtype, check_takes},
    {"take_along_axis", every_dtype, check_takes_along_axis},
    {"put_along_axis", every_dtype, check_puts_along_axis},
    {"scatter_add", numbers, check_scatter_adds},
    {"tear", every_dtype, check_tear},
    {"nonzero", every_dtype,
     [](Trial& trial) {
       check_nonzero(trial, draw_with_zeros(trial, trial.dtype, {3, trial.extent(4), 7}));
     }},
    {"extract", every_dtype,
     [](Trial& trial) {
       const Tensor x = trial.draw({3, trial.extent(37)});
       for (const DType mask : {DType::boolean, trial.dtype})
         check_extract(trial, draw_with_zeros(trial, mask, x.shape), x);
     }},
    {"choose", reals, check_choose},
});

}  // namespace
}  // namespace opx::test::movement
