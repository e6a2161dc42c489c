// On the CPU, trsm and syrk of a long table with short rows are opx's own kernels. Most operands here are
// small integers, so that the right result is exact.

#include <cmath>
#include <vector>

#include "support/checks.hpp"

namespace opx_test::tall {
namespace {

namespace linalg = opx::linalg;
using opx::Side;
using opx::Uplo;
using std::int64_t;

class Tall : public FreshSettings {
 protected:
  void TearDown() override { opx::set_threads(threads_); }

 private:
  int threads_ = opx::threads();
};

Values small_integers(Random& random, int64_t count) {
  Values values(count);
  for (double& value : values) value = static_cast<double>(random.bits() % 7) - 3;
  return values;
}

/// Copies a row-major matrix into C or F order, and sometimes pads it with NaNs.
Array laid_out(Random& random, const Values& values, int64_t columns, DType dtype) {
  const int64_t rows = std::ssize(values) / columns;
  const int64_t gap = random.pick({0, 0, 3});
  const Array padded = opx::full({rows + gap, columns + gap}, nan,
                                 {.dtype = dtype, .order = random.pick({Order::c, Order::f})});
  Array matrix = padded.slice(0, {.stop = rows}).slice(1, {.stop = columns});
  matrix.assign(opx::array(values, {rows, columns}).astype(dtype));
  return matrix;
}

TEST_F(Tall, TrsmFindsExactSolutionsInEveryForm) {
  for_all("a tall trsm", 80, [](Random& random) {
    opx::set_threads(random.pick({1, 3}));
    const int64_t n = random.pick({2, 3, 4, 9, 18, 64});
    const int64_t m = random.pick({256, 301, 1000});
    const DType dtype = random.pick({DType::f32, DType::f64});
    const bool lower = random.coin();
    const bool unit = random.coin();
    Values a = small_integers(random, n * n);
    const Values x = small_integers(random, m * n);
    Values b(m * n);  // Each row is a right-hand side.
    for (int64_t i = 0; i < n; ++i) {
      a[i * n + i] = unit ? 1 : random.pick({-2, 4});
      for (int64_t j = 0; j < n; ++j) {
        const bool is_given = lower ? j <= i : j >= i;
        for (int64_t k = 0; is_given && k < m; ++k) b[k * n + i] += a[i * n + j] * x[k * n + j] / 2;
        if (!is_given || (unit && i == j)) a[i * n + j] = nan;
      }
    }
    const bool left = random.coin();
    const auto sided = [&](const Array& table) { return left ? table.transpose() : table; };
    const Array sides = sided(laid_out(random, b, n, dtype));
    const Array out = random.pick({Array(), sides, sided(laid_out(random, Values(m * n, nan), n, dtype))});
    const opx::ModeScope scope(Mode::any_panic);
    const Array solved = linalg::trsm(laid_out(random, a, n, dtype), sides,
                                      {.side = left ? Side::left : Side::right,
                                       .uplo = lower ? Uplo::lower : Uplo::upper,
                                       .trans = !left,
                                       .unit_diagonal = unit,
                                       .alpha = 2,
                                       .out = out});
    EXPECT_TRUE(values_of(sided(solved)) == x);
  });
}

TEST_F(Tall, TrsmHasASmallResidualThoughItsMatrixIsIllConditioned) {
  constexpr int64_t n = 40;
  constexpr int64_t m = 256;
  Random random(1);
  Values a(n * n);
  Values b(n * m);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) a[i * n + j] = i == j ? 0.3 : random.uniform(-1, -0.5);
  }
  for (int64_t k = 0; k < m; ++k) {
    for (int64_t j = 0; j < n; ++j) {
      const double unknown = random.real();
      for (int64_t i = j; i < n; ++i) b[i * m + k] += a[i * n + j] * unknown;
    }
  }
  const Values x = values_of(linalg::trsm(opx::array(a, {n, n}), opx::array(b, {n, m})));
  for (int64_t place = 0; place < n * m; ++place) {
    long double residual = -b[place];
    double mass = 0;
    for (int64_t j = 0; j < n; ++j) {
      residual += static_cast<long double>(a[place / m * n + j]) * x[j * m + place % m];
      mass += std::abs(a[place / m * n + j] * x[j * m + place % m]);
    }
    ASSERT_LE(std::abs(residual), n * 0x1p-53 * mass) << place;
  }
}

TEST_F(Tall, SyrkSumsExactlyInEveryForm) {
  for_all("a tall syrk", 60, [](Random& random) {
    opx::set_threads(random.pick({1, 3}));
    const int64_t n = random.pick({2, 5, 8, 13, 32, 53});
    const int64_t m = random.pick({256, 387, 901});
    const DType dtype = random.pick({DType::f32, DType::f64});
    const bool lower = random.coin();
    const bool has_out = random.coin();
    const double beta = has_out ? random.pick({0, -3}) : 0;
    const Values table = small_integers(random, m * n);
    const Values old = beta != 0 ? small_integers(random, n * n) : Values(n * n, nan);
    Values wanted = old;
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < n; ++j) {
        if (has_out && (lower ? j > i : j < i)) continue;
        double sum = 0;
        for (int64_t k = 0; k < m; ++k) sum += table[k * n + i] * table[k * n + j];
        wanted[i * n + j] = sum / 2 + (beta != 0 ? beta * old[i * n + j] : 0);
      }
    }
    const opx::ModeScope scope(Mode::any_panic);
    EXPECT_THAT(values_of(linalg::syrk(laid_out(random, table, n, dtype),
                                       {.uplo = lower ? Uplo::lower : Uplo::upper,
                                        .trans = true,
                                        .alpha = 0.5,
                                        .beta = beta,
                                        .out = has_out ? laid_out(random, old, n, dtype) : Array()})),
                same_values(wanted));
  });
}

TEST_F(Tall, NoStepOverflowsOnTheWay) {
  const opx::ModeScope scope(Mode::any_panic);
  const Array table = opx::full({512, 3}, 0x1p600, {.dtype = DType::f64});
  EXPECT_THAT(values_of(linalg::syrk(table, {.trans = true, .alpha = 0x1p-1000})), Each(0x1p209));
  // The reciprocals of this diagonal overflow.
  const Array faint = opx::eye(3, {.dtype = DType::f64}) * 0x1p-1060;
  const Array sides = opx::full({3, 300}, 0x1p-1000, {.dtype = DType::f64});
  EXPECT_THAT(values_of(linalg::trsm(faint, sides)), Each(0x1p60));
  EXPECT_THAT(values_of(linalg::trsm(faint, sides, {.out = sides})), Each(0x1p60));
}

TEST_F(Tall, APanicTellsAnInheritedNanFromANewInf) {
  const Array a = opx::eye(5, {.dtype = DType::f64}) * 0.5;
  for (const bool in_place : {false, true}) {
    const auto solve = [&](int64_t row, double value) {
      Values b(5 * 300, 1);
      b[row * 300 + 299] = value;
      const Array sides = opx::array(b, {5, 300});
      const opx::ModeScope scope(Mode::any_panic);
      return panic_of([&] { linalg::trsm(a, sides, {.out = in_place ? sides : Array()}); });
    };
    const opx::Panic inherited = solve(2, nan);
    EXPECT_EQ(inherited.index(), (Dims{2, 299}));
    EXPECT_THAT(inherited.what(), HasSubstr("inherited"));
    const opx::Panic made = solve(4, 1e308);
    EXPECT_EQ(made.inf_count(), 1);
    EXPECT_THAT(made.what(), HasSubstr("made by this op"));
  }
  Values table(300 * 4, 1);
  table.back() = nan;
  const opx::ModeScope scope(Mode::nan_panic);
  EXPECT_EQ(panic_of([&] { linalg::syrk(opx::array(table, {300, 4}), {.trans = true}); }).nan_count(), 7);
}

}  // namespace
}  // namespace opx_test::tall
