#include <algorithm>

#include "catalogue/movement_support.hpp"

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
    return trial.draw(integer_dtypes[trial.bits() % integer_dtypes.size()], shape, {-extent, extent - 1});
  };
  check_take(trial, x, indices({trial.extent(7)}, 4), 0);
  check_take(trial, x, indices({2, trial.extent(3)}, 5), 1);
  check_take(trial, x, indices({3, trial.extent(11)}, 19), -1);
  check_take(trial, x, indices({}, 5), 1);
  check_take(trial, x, indices({2, trial.extent(9)}, 380), std::nullopt);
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
