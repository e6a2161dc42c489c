#pragma once

// The linalg references are written with these plain matrices of long doubles and seeded choices.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "support/gpu.hpp"
#include "support/sweep/sweep.hpp"

namespace opx::test::matrices {

using std::int64_t;

inline constexpr DTypes blas_reals{DType::f32, DType::f64};
inline constexpr DTypes blas_dtypes = blas_reals | complexes;
/// This value fills the places that a routine must not read.
inline const Value unread{NAN, NAN};

/// A row-major matrix.
struct Plain {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<Value> values = std::vector<Value>(static_cast<std::size_t>(rows * columns));

  /// A vector is a column, and a batch is its matrices, one below the other.
  static Plain of(const Tensor& tensor) {
    const Shape& shape = tensor.shape;
    if (shape.size() < 2) return {size_of(shape), 1, tensor.values};
    return {size_of({shape.begin(), shape.end() - 1}), shape.back(), tensor.values};
  }
  static Plain of(const Array& array) { return of(read(array)); }

  static Plain from(int64_t rows, int64_t columns, const std::function<Value(int64_t, int64_t)>& formula) {
    Plain made{rows, columns};
    for (int64_t i = 0; i < rows * columns; ++i) made.values[i] = formula(i / columns, i % columns);
    return made;
  }
  static Plain identity(int64_t order) {
    return from(order, order, [](int64_t i, int64_t j) { return i == j ? 1 : 0; });
  }

  Value operator()(int64_t i, int64_t j) const { return values[i * columns + j]; }

  [[nodiscard]] Plain each(const std::function<Value(Value)>& formula) const {
    return from(rows, columns, [&](int64_t i, int64_t j) { return formula((*this)(i, j)); });
  }
  [[nodiscard]] Plain turned(bool transpose = true, bool conjugate = false) const {
    return from(transpose ? columns : rows, transpose ? rows : columns, [&](int64_t i, int64_t j) {
      const Value value = transpose ? (*this)(j, i) : (*this)(i, j);
      return conjugate ? std::conj(value) : value;
    });
  }
  [[nodiscard]] Plain adjoint() const { return turned(true, true); }
  [[nodiscard]] Plain magnitudes() const {
    return each([](Value value) { return std::abs(value); });
  }
  /// Keeps one triangle, and fills the rest with `outside`.
  [[nodiscard]] Plain triangle(Uplo uplo, Value outside = 0) const {
    return from(rows, columns, [&](int64_t i, int64_t j) {
      return (uplo == Uplo::lower ? i >= j : i <= j) ? (*this)(i, j) : outside;
    });
  }
  [[nodiscard]] Plain with_diagonal(const std::function<Value(Value)>& formula) const {
    return from(rows, columns,
                [&](int64_t i, int64_t j) { return i == j ? formula((*this)(i, j)) : (*this)(i, j); });
  }
  [[nodiscard]] Plain block(int64_t top, int64_t height, int64_t left, int64_t width) const {
    return from(height, width, [&](int64_t i, int64_t j) { return (*this)(top + i, left + j); });
  }

  /// Returns the 1-norm, which is NaN if any element is.
  [[nodiscard]] Real norm() const {
    Real greatest = 0;
    for (int64_t j = 0; j < columns; ++j) {
      Real sum = 0;
      for (int64_t i = 0; i < rows; ++i) sum += std::abs((*this)(i, j));
      if (std::isnan(sum) || sum > greatest) greatest = sum;
    }
    return greatest;
  }

  /// Multiplies the real and imaginary parts by hand, since an unoptimised build doesn't inline complex math.
  Plain operator*(const Plain& right) const {
    if (columns != right.rows) throw std::logic_error("the factors don't fit");
    const int64_t step = 2 * right.columns;
    return from(rows, right.columns, [&](int64_t i, int64_t j) {
      const auto* const x = reinterpret_cast<const Real*>(values.data()) + 2 * i * columns;
      const auto* const y = reinterpret_cast<const Real*>(right.values.data());
      Real real = 0;
      Real imaginary = 0;
      for (int64_t p = 0, q = 2 * j; p < 2 * columns; p += 2, q += step) {
        real += x[p] * y[q] - x[p + 1] * y[q + 1];
        imaginary += x[p] * y[q + 1] + x[p + 1] * y[q];
      }
      return Value(real, imaginary);
    });
  }
  Plain operator*(Value factor) const {
    return each([&](Value value) { return value * factor; });
  }
  Plain operator+(const Plain& right) const {
    return from(rows, columns,
                [&](int64_t i, int64_t j) { return (*this)(i, j) + right.values.at(i * columns + j); });
  }
  Plain operator-(const Plain& right) const { return *this + right * -1; }
};

/// One round of a check, with its own sizes, options and layouts.
class Case {
 public:
  /// A `size` other than 0 asks for extents near it.
  explicit Case(Trial& of, int64_t size = 0) : trial(of), size_(size) {}

  Trial& trial;
  const DType dtype = trial.dtype;
  const bool complex = complexes.has(dtype);
  /// The options that the methods below have chosen.
  Attributes attributes;

  /// Draws an extent. Most are tiny, since extents of 0 and 1 are where leading dimensions go wrong.
  int64_t extent() {
    if (size_ > 0) return size_ - trial.below(size_ / 6);
    if (trial.form == Form::any && trial.one_in(6)) return trial.one_in(3) ? trial.between(30, 70) : 0;
    return trial.form == Form::empty ? trial.pick({0, 0, 1, 3}) : trial.pick({1, 1, 2, 3, 4, 5, 9, 17});
  }

  bool flag(const char* name) { return choose(name, trial.coin()); }
  Uplo uplo() { return choose("uplo", trial.coin() ? Uplo::lower : Uplo::upper); }
  bool on_the_left() { return choose("side", trial.coin() ? Side::left : Side::right) == Side::left; }
  /// Chooses a value for a scalar option, which every dtype holds exactly.
  Value factor(const char* name, bool real = false) {
    const Value value = trial.pick<Value>(
        {0, 1, 1, -2, {0.375, complex && !real ? -0.5 : 0}, {0, complex && !real ? 1.0 : 0}});
    attributes[name] = Scalar(value);
    return value;
  }

  /// One triangle of this matrix is well conditioned and, in a real dtype, positive definite.
  Plain dominant(int64_t order) {
    const Plain small = draw(order, order) * (1.0L / std::max<int64_t>(order, 1));
    return rounded(small.with_diagonal([](Value value) { return value.real() + 3; }));
  }

  Plain draw(int64_t rows, int64_t columns) { return Plain::of(trial.draw({rows, columns}, {-1, 1})); }

  [[nodiscard]] Plain rounded(const Plain& exact) const {
    return exact.each([&](Value value) {
      return Value(round_to(part_of(dtype), value.real()),
                   complex ? round_to(part_of(dtype), value.imag()) : 0);
    });
  }

  /// Makes an operand of that shape, or a matrix if none is given. Its last two axes lie in C or F order,
  /// padded or not, unless the trial's form makes it a view that BLAS can't take.
  Array place(const Plain& plain, Shape shape = {}, bool writable = false) {
    if (shape.empty()) shape = {plain.rows, plain.columns};
    const auto put = [&](const Tensor& tensor) {
      return writable ? trial.place_out(tensor) : trial.place(tensor);
    };
    if (shape.size() == 1) {
      const int64_t step = trial.pick({1, 1, 2});
      const Plain spread = Plain::from(
          shape[0], step, [&](int64_t i, int64_t j) { return j == 0 ? plain.values[i] : unread; });
      return put({dtype, {shape[0] * step}, spread.values}).slice(0, {.step = step});
    }
    const std::size_t last = shape.size() - 1;
    const bool turns = trial.coin();
    if (turns) std::swap(shape[last - 1], shape[last]);
    const int64_t height = shape[last - 1];
    const int64_t width = shape[last];
    shape[last] += trial.pick({0, 0, 2});
    const Plain stored =
        Plain::from(size_of({shape.begin(), shape.end() - 1}), shape[last], [&](int64_t i, int64_t j) {
          if (j >= width) return unread;
          return turns ? plain(i / height * width + j, i % height) : plain(i, j);
        });
    const Array padded = put({dtype, shape, stored.values});
    if (writable) paddings_.push_back(padded.slice(-1, {.start = width}));
    Dims axes;
    for (std::size_t axis = 0; axis <= last; ++axis)
      axes.push_back(static_cast<int64_t>(turns && axis + 1 >= last ? 2 * last - 1 - axis : axis));
    return padded.slice(-1, {.stop = width}).permute(axes);
  }

  /// Passes an `out` that holds those values, always if it is `needed` and else mostly. Returns whether it
  /// did.
  bool offer_out(const Plain& old, const Shape& shape, bool needed = false) {
    if (!needed && trial.below(3) == 0) return false;
    attributes["out"] = out_ = place(old, shape, true);
    return true;
  }
  void offer_out(const Shape& shape) {
    offer_out(Plain::of(Tensor{dtype, shape, std::vector(size_of(shape), unread)}), shape);
  }
  /// Makes an operand of the result's shape, which half of the time is `out` too.
  Array place_updated(const Plain& plain, const Shape& shape) {
    if (trial.coin()) {
      offer_out(plain, shape, true);
      return out_;
    }
    offer_out(shape);
    return place(plain, shape);
  }

  /// Clean data must not panic either, whatever lies in padding, in the other triangle and in `out`.
  std::vector<Array> run(const std::vector<Array>& operands) {
    std::vector<Array> results;
    {
      const ModeScope scope(trial.coin() ? Mode::any_panic | Mode::all : Mode::disabled);
      results = trial.run(operands, attributes);
    }
    if (out_.has_value()) trial.expect(out_, read(results.at(0)));
    for (const Array& padding : paddings_)
      trial.expect(
          std::ranges::all_of(read(padding).values, [](Value value) { return std::isnan(value.real()); }),
          "padding is left alone");
    return results;
  }

  /// Reads a result, and throws if its dtype or shape is wrong.
  Plain take(const Array& result, const Shape& shape, bool real = false) {
    const Tensor tensor = read(result);
    if (tensor.dtype != (real ? part_of(dtype) : dtype) || tensor.shape != shape)
      throw std::runtime_error("a result is " + to_string(tensor.dtype) + to_string(Dims(tensor.shape)));
    return Plain::of(tensor);
  }

 private:
  template <class T>
  T choose(const char* name, T value) {
    attributes[name] = value;
    return value;
  }

  int64_t size_;
  Array out_;
  std::vector<Array> paddings_;
};

struct Routine {
  std::string op;
  DTypes takes;
  std::size_t operands;
  void (*check)(Case&);
  /// Attributes without which the op can't be called.
  Attributes required{};
};

const std::vector<Routine>& blas_routines();
const std::vector<Routine>& lapack_routines();
/// The ops that have NumPy's names and are built on LAPACK's routines.
const std::vector<Routine>& numpy_routines();

/// Multiplies an m by k matrix with a k by n one, and leaves beta at 0.
void check_one_product(Case& one, int64_t m, int64_t n, int64_t k);

/// Returns the worst scaled residual so far of each LAPACK op.
std::map<std::string, Real>& worst_residuals();

/// Slow checks may run a fraction of the usual rounds, one in `thinning`.
inline std::vector<Reference> references_of(const std::vector<Routine>& routines, int thinning = 1) {
  std::vector<Reference> references;
  references.reserve(routines.size());
  for (const Routine& routine : routines) {
    references.push_back(
        {routine.op, routine.takes, [routine, thinning](Trial& trial) {
           if (!routine.takes.has(trial.dtype))
             trial.run(std::vector(routine.operands, trial.place(trial.draw({2, 2}))), routine.required);
           for (int round = 0; round < opx_test::by_device(24, 8) / thinning; ++round) {
             trial.note = "round " + std::to_string(round);
             Case one(trial);
             routine.check(one);
           }
         }});
  }
  return references;
}

}  // namespace opx::test::matrices
