#include <cmath>

#include "support/sweep/movement_support.hpp"

namespace opx::test::movement {
namespace {

void check_to_sparse(Trial& trial) {
  const Tensor x = draw_with_zeros(trial, trial.dtype, {trial.extent(41)});
  Tensor indices{DType::i64};
  Tensor values{x.dtype};
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    if (x.values[i] == Value(0)) continue;
    indices.values.emplace_back(i);
    values.values.push_back(x.values[i]);
  }
  indices.shape = values.shape = {std::ssize(values.values)};
  const std::vector<Array> sparse = trial.run({trial.place(x)});
  trial.expect(sparse.at(1), indices);
  trial.expect(sparse.at(0), values);
}

/// A sparse operand, and the full vector that it stands for.
struct Sparse {
  static constexpr std::int64_t length = 101;

  /// The indices are multiples of `step`, modulo the length. With a step of 3, they are sorted.
  Sparse(Trial& of, std::int64_t step) : trial(of), values(of.draw({of.extent(29)})) {
    Tensor positions{trial.pick(integer_dtypes), values.shape};
    for (std::int64_t i = 0; i < values.shape[0]; ++i) {
      positions.values.emplace_back((i + 1) * step % length);
      full.values[(i + 1) * step % length] = values.values[i];
    }
    operands = {trial.place(values), trial.place(positions)};
    trial.note = "step " + std::to_string(step);
  }

  Array run(Attributes attributes = {}) {
    attributes["length"] = length;
    return trial.run(operands, attributes).at(0);
  }

  /// Checks a sum that is computed in f32 or wider, and whose terms' magnitudes add up to `size`.
  void expect_total(Real total, Real size) {
    const Real epsilon = epsilon_of(trial.dtype == DType::f64 ? DType::f64 : DType::f32);
    trial.expect(run(), {trial.dtype, {}, {total}}, {.ulps = 0.5, .absolute = 8 * epsilon * size});
  }

  Trial& trial;
  Tensor values;
  Tensor full{trial.dtype, {length}, std::vector<Value>(length)};
  std::vector<Array> operands;
};

template <void (*check)(Trial&, Sparse&)>
void sorted_and_not(Trial& trial) {
  for (const std::int64_t step : {3, 37}) {
    Sparse x(trial, step);
    check(trial, x);
  }
}

void check_to_dense(Trial& trial, Sparse& x) {
  trial.expect(x.run({{"out", trial.place_out(trial.dtype, x.full.shape)}}), x.full);
}

void check_iamax(Trial& trial, Sparse& x) {
  std::size_t first = 0;
  for (std::size_t i = 0; i < x.full.values.size(); ++i)
    first = std::abs(x.full.values[i]) > std::abs(x.full.values[first]) ? i : first;
  trial.expect(x.run(), {DType::i64, {}, {Value(first)}});
}

void check_norm(Trial& trial, Sparse& x) {
  const bool squares = trial.op == "linalg.sparse_nrm2";
  Real total = 0;
  for (const Value value : x.full.values) total += squares ? std::norm(value) : std::abs(value);
  if (squares) total = std::sqrt(total);
  x.expect_total(total, total);
}

void check_dot(Trial& trial, Sparse& x) {
  const Tensor y = trial.draw(x.full.shape);
  x.operands.insert(x.operands.begin() + 1, trial.place(y));
  Real total = 0;
  Real size = 0;
  for (std::size_t i = 0; i < y.values.size(); ++i) {
    total += (x.full.values[i] * y.values[i]).real();
    size += std::abs(x.full.values[i] * y.values[i]);
  }
  x.expect_total(total, size);
}

// Multiplying by -2 is exact, so these round once at most.

void check_axpy(Trial& trial, Sparse& x) {
  Tensor y = trial.draw(x.full.shape);
  x.operands.insert(x.operands.begin() + 1, trial.place(y));
  const Array in_place = trial.place_out(y);
  for (std::size_t i = 0; i < y.values.size(); ++i) y.values[i] -= Real{2} * x.full.values[i];
  const Tolerance tolerance{.ulps = 0.51};
  trial.expect(x.run({{"alpha", -2}}), y, tolerance);
  x.operands[1] = in_place;
  x.run({{"alpha", -2}, {"out", in_place}});
  trial.expect(in_place, y, tolerance);
}

void check_scal(Trial& trial, Sparse& x) {
  for (Value& value : x.values.values) value *= -2;
  trial.expect(x.run({{"alpha", -2}}), x.values);
}

const References sparse_references({
    {"linalg.to_sparse", every_dtype, check_to_sparse},
    {"linalg.to_dense", every_dtype, sorted_and_not<check_to_dense>},
    {"linalg.sparse_iamax", floats, sorted_and_not<check_iamax>},
    {"linalg.sparse_asum", floats, sorted_and_not<check_norm>},
    {"linalg.sparse_nrm2", floats, sorted_and_not<check_norm>},
    {"linalg.sparse_dot", floats, sorted_and_not<check_dot>},
    {"linalg.sparse_axpy", floats, sorted_and_not<check_axpy>},
    {"linalg.sparse_scal", floats, sorted_and_not<check_scal>},
});

}  // namespace
}  // namespace opx::test::movement
