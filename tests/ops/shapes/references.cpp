#include <algorithm>

#include "support/sweep/movement_support.hpp"

namespace opx::test::shape_references {
namespace {

/// Expects each element of the result to be `element(index)`. With `has_out`, the op is given an `out`.
void expect_by_index(Trial& trial, const Tensor& x, Attributes attributes, const Shape& shape, bool has_out,
                     const std::function<Value(Shape)>& element) {
  Tensor wanted{x.dtype, shape};
  for (std::int64_t i = 0; i < size_of(shape); ++i) wanted.values.push_back(element(index_of(i, shape)));
  if (has_out) attributes["out"] = trial.place_out(x.dtype, shape);
  trial.expect(trial.run({trial.place(x)}, attributes).at(0), wanted, {.ulps = trial.op == "diff" ? 0.5 : 0});
}

Value element_at(const Tensor& x, const Shape& index) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) position = position * x.shape[axis] + index[axis];
  return x.values.at(position);
}

std::int64_t modulo(std::int64_t number, std::int64_t period) { return (number % period + period) % period; }

void check_triangle(Trial& trial) {
  const Tensor x = trial.draw({2, trial.extent(4), 19});
  for (const std::int64_t k : {INT64_MIN, -3L, 0L, 2L, 18L, INT64_MAX}) {
    trial.note = "k " + std::to_string(k);
    expect_by_index(trial, x, {{"k", k}}, x.shape, k == 2, [&](const Shape& index) {
      const std::int64_t diagonal = index[2] - index[1];
      return (trial.op == "tril" ? diagonal <= k : diagonal >= k) ? element_at(x, index) : Value();
    });
  }
}

void check_diag(Trial& trial) {
  const Tensor vector = trial.draw({trial.extent(5)});
  const Tensor matrix = trial.draw({trial.extent(4), 6});
  for (const std::int64_t k : {-2, 0, 3, 7}) {
    trial.note = "k " + std::to_string(k);
    const std::int64_t side = vector.shape[0] + std::abs(k);
    expect_by_index(trial, vector, {{"k", k}}, {side, side}, k == 3, [&](const Shape& index) {
      return index[1] - index[0] == k ? vector.values[std::min(index[0], index[1])] : Value();
    });
    std::vector<Value> diagonal;
    for (std::int64_t row = 0; row < matrix.shape[0]; ++row) {
      if (row + k >= 0 && row + k < 6) diagonal.push_back(element_at(matrix, {row, row + k}));
    }
    expect_by_index(trial, matrix, {{"k", k}}, {std::ssize(diagonal)}, k == 3,
                    [&](const Shape& index) { return diagonal[index[0]]; });
  }
}

void check_trace(Trial& trial) {
  const Tensor x = trial.draw({3, trial.extent(5), 7});
  const bool is_inexact = (floats | complexes).has(x.dtype);
  const bool is_unsigned = integers.has(x.dtype) && format_of(x.dtype).lowest == 0;
  for (const std::int64_t k : {-1, 0, 4, 9}) {
    Tensor wanted{is_inexact ? x.dtype : is_unsigned ? DType::u64 : DType::i64, {3}, std::vector<Value>(3)};
    for (std::int64_t i = 0; i < std::ssize(x.values); ++i) {
      const Shape index = index_of(i, x.shape);
      if (index[2] - index[1] == k) wanted.values[index[0]] += x.values[i];
    }
    Attributes attributes{{"k", k}};
    if (k == 4) attributes["out"] = trial.place_out(wanted.dtype, {3});
    trial.expect(trial.run({trial.place(x)}, attributes).at(0), wanted,
                 {.absolute = 40 * epsilon_of(x.dtype)});
  }
}

/// Returns the index that a padded one copies, or -1 for the constant.
std::int64_t index_before_padding(const std::string& mode, std::int64_t index, std::int64_t length) {
  if (mode == "constant") return index >= 0 && index < length ? index : -1;
  if (mode == "wrap") return modulo(index, length);
  if (mode == "edge" || length == 1) return std::clamp<std::int64_t>(index, 0, length - 1);
  const std::int64_t repeats_end = mode == "symmetric" ? 1 : 0;
  while (index < 0 || index >= length)
    index = index < 0 ? -index - repeats_end : 2 * (length - 1) + repeats_end - index;
  return index;
}

void check_pad(Trial& trial) {
  for (const std::string mode : {"constant", "edge", "reflect", "symmetric", "wrap"}) {
    const Tensor x = trial.draw({mode == "constant" ? trial.extent(2) : 2, 1, 4});
    const Shape widths{1, 0, 1, 1, 2, 17};
    trial.note = mode;
    expect_by_index(trial, x, {{"widths", widths}, {"mode", mode}, {"value", 1}}, {x.shape[0] + 1, 3, 23},
                    mode.size() > 7, [&](Shape index) {
                      for (std::size_t axis = 0; axis < 3; ++axis) {
                        index[axis] =
                            index_before_padding(mode, index[axis] - widths[2 * axis], x.shape[axis]);
                        if (index[axis] < 0) return Value(1);
                      }
                      return element_at(x, index);
                    });
  }
}

void check_tile(Trial& trial) {
  const Tensor x = trial.draw({2, trial.extent(3)});
  const std::int64_t width = x.shape[1];
  expect_by_index(trial, x, {{"reps", {5}}}, {2, 5 * width}, false, [&](const Shape& index) {
    return element_at(x, {index[0], index[1] % 3});
  });
  expect_by_index(trial, x, {{"reps", {2, 3, 1}}}, {2, 6, width}, true, [&](const Shape& index) {
    return element_at(x, {index[1] % 2, index[2]});
  });
}

void check_repeat(Trial& trial) {
  const Tensor x = trial.draw({3, trial.extent(5)});
  const std::int64_t width = x.shape[1];
  expect_by_index(trial, x, {{"repeats", 2}}, {6 * width}, false,
                  [&](const Shape& index) { return x.values[index[0] / 2]; });
  expect_by_index(trial, x, {{"repeats", 6}, {"axis", 0}}, {18, width}, true, [&](const Shape& index) {
    return element_at(x, {index[0] / 6, index[1]});
  });
  const Tensor counts = trial.draw(trial.pick(integer_dtypes), {width}, {0, 2});
  Shape sources;
  for (std::int64_t i = 0; i < width; ++i)
    sources.insert(sources.end(), static_cast<std::size_t>(counts.values[i].real()), i);
  expect_by_index(trial, x, {{"repeats", trial.place(counts)}, {"axis", -1}}, {3, std::ssize(sources)}, true,
                  [&](const Shape& index) {
                    return element_at(x, {index[0], sources[index[1]]});
                  });
}

void check_roll(Trial& trial) {
  const Tensor x = trial.draw({3, trial.extent(5)});
  for (const std::int64_t shift : {-7, 0, 2}) {
    trial.note = "by " + std::to_string(shift);
    expect_by_index(trial, x, {{"shift", shift}}, x.shape, shift == 2, [&](const Shape& index) {
      return x.values[modulo(index[0] * 5 + index[1] - shift, 15)];
    });
    expect_by_index(trial, x, {{"shift", shift}, {"axis", 1}}, x.shape, shift == 2, [&](const Shape& index) {
      return element_at(x, {index[0], modulo(index[1] - shift, 5)});
    });
  }
}

void check_diff(Trial& trial) {
  const Tensor x = trial.draw({3, trial.extent(19)});
  for (const std::int64_t axis : {0, 1}) {
    Shape shape = x.shape;
    shape[axis] = std::max<std::int64_t>(shape[axis] - 1, 0);
    expect_by_index(trial, x, {{"axis", axis}}, shape, axis == 0, [&](Shape index) {
      const Value earlier = element_at(x, index);
      ++index[axis];
      const Value difference = element_at(x, index) - earlier;
      if (x.dtype == DType::boolean) return Value(std::abs(difference));
      return integers.has(x.dtype) ? Value(from_bits(x.dtype, bits_of(difference.real()))) : difference;
    });
  }
}

const References registered({{"tril", every_dtype, check_triangle},
                             {"triu", every_dtype, check_triangle},
                             {"diag", every_dtype, check_diag},
                             {"trace", every_dtype, check_trace},
                             {"pad", every_dtype, check_pad},
                             {"tile", every_dtype, check_tile},
                             {"repeat", every_dtype, check_repeat},
                             {"roll", every_dtype, check_roll},
                             {"diff", every_dtype, check_diff}});

}  // namespace
}  // namespace opx::test::shape_references
