// These references take small whole numbers, whose products and sums every dtype holds exactly.

#include "linalg/cases.hpp"

namespace opx::test::matrices {
namespace {

Tensor small_whole_numbers(Trial& trial, const Shape& shape) {
  Tensor drawn = trial.draw(shape, {-3, 3});
  for (Value& value : drawn.values) value = {std::round(value.real()), std::round(value.imag())};
  return drawn;
}

void check_cross(Trial& trial) {
  for (const int64_t axis : {-1, 1}) {
    const int64_t outer = trial.extent(4);
    const int64_t inner = axis == 1 ? 5 : 1;
    const Shape shape = axis == 1 ? Shape{outer, 3, inner} : Shape{outer, 3};
    const Tensor x = small_whole_numbers(trial, shape);
    const Tensor given = small_whole_numbers(trial, axis == 1 ? Shape{3, 1} : shape);
    const Tensor y = given.broadcast_to(shape);
    Tensor wanted = x;
    for (int64_t at = 0; at < size_of(shape); ++at) {
      const int64_t i = at / inner % 3;
      const int64_t j = at + ((i + 1) % 3 - i) * inner;
      const int64_t k = at + ((i + 2) % 3 - i) * inner;
      wanted.values[at] = x.values[j] * y.values[k] - x.values[k] * y.values[j];
    }
    const Array left = axis == 1 ? trial.place(x) : trial.place_out(x);
    trial.expect(
        trial.run({left, trial.place(given)}, {{"axis", axis}, {"out", axis == 1 ? Array() : left}}).at(0),
        wanted);
  }
}

void check_tensordot(Trial& trial) {
  const int64_t p = trial.extent(4);
  // Sums a[i, k, l] * b[k, l, j], and then a[l, i, k] * b[k, j, l].
  for (const bool is_listed : {false, true}) {
    const Tensor a = small_whole_numbers(trial, is_listed ? Shape{2, 5, p} : Shape{5, p, 2});
    const Tensor b = small_whole_numbers(trial, is_listed ? Shape{p, 3, 2} : Shape{p, 2, 3});
    Tensor wanted{trial.dtype, {5, 3}, std::vector<Value>(15)};
    for (int64_t at = 0; at < 15 * p * 2; ++at) {
      const int64_t i = at % 15 / 3;
      const int64_t j = at % 3;
      const int64_t k = at / 30;
      const int64_t l = at / 15 % 2;
      wanted.values[at % 15] += is_listed ? a.values[(l * 5 + i) * p + k] * b.values[(k * 3 + j) * 2 + l]
                                          : a.values[(i * p + k) * 2 + l] * b.values[(k * 2 + l) * 3 + j];
    }
    const Attributes listed{{"a_axes", {-1, 0}}, {"b_axes", {0, 2}}};
    trial.expect(trial.run({trial.place(a), trial.place(b)}, is_listed ? listed : Attributes()).at(0),
                 wanted);
  }
  const Tensor x = small_whole_numbers(trial, {p});
  const Tensor y = small_whole_numbers(trial, {2, 3});
  const Plain outer = Plain::of(x) * Plain{1, 6, y.values};
  trial.expect(trial.run({trial.place(x), trial.place(y)}, {{"axes", 0}}).at(0),
               {trial.dtype, {p, 2, 3}, outer.values});
  const Plain inner = Plain{1, 6, y.values} * Plain{6, 1, y.values};
  trial.expect(trial.run({trial.place(y), trial.place(y)}).at(0), {trial.dtype, {}, inner.values});
}

const References numpy_product_references({{"linalg.cross", floats, check_cross},
                                           {"linalg.tensordot", floats | complexes, check_tensordot}});

}  // namespace
}  // namespace opx::test::matrices
