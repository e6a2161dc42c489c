// The CPU's kernels for small matrices take any strides, where the general path packs. So a profile that
// shows no copied bytes for stepped or reversed operands proves that they ran.

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>

#include "support/checks.hpp"
#include "support/profile.hpp"
#include "support/targets.hpp"

namespace opx::test::small_matrices {
namespace {

using opx_test::for_all;
using opx_test::inf;
using opx_test::nan;
using opx_test::thrown_by;
using std::int64_t;

/// A batch of row-major matrices. One item stands for any number.
struct Matrices {
  int64_t items;
  int64_t rows;
  int64_t columns;
  std::vector<double> values = std::vector<double>(static_cast<std::size_t>(items * rows * columns));

  static Matrices draw(Random& random, int64_t items, int64_t rows, int64_t columns) {
    Matrices drawn{items, rows, columns};
    Random bulk = random.for_bulk_data();
    for (double& value : drawn.values) value = static_cast<double>(bulk.between(-3, 3));
    return drawn;
  }

  double& operator()(int64_t item, int64_t i, int64_t j) {
    return values[(item % items * rows + i) * columns + j];
  }
  [[nodiscard]] const double* first_of(int64_t item) const { return &values[item % items * rows * columns]; }

  [[nodiscard]] Matrices transposed() const {
    Matrices made{items, columns, rows};
    for (int64_t at = 0; at < std::ssize(values); ++at)
      made(at / columns / rows, at % columns, at / columns % rows) = values[at];
    return made;
  }
  /// Fills what lies outside one triangle.
  [[nodiscard]] Matrices triangle(Uplo uplo, double outside) const {
    Matrices made = *this;
    for (int64_t at = 0; at < std::ssize(values); ++at) {
      const int64_t below = at / columns % rows - at % columns;
      if (uplo == Uplo::lower ? below < 0 : below > 0) made.values[at] = outside;
    }
    return made;
  }
  Matrices operator*(const Matrices& right) const {
    Matrices product{std::max(items, right.items), rows, right.columns};
    double* sum = product.values.data();
    for (int64_t item = 0; item < product.items; ++item) {
      const double* const a = first_of(item);
      const double* const b = right.first_of(item);
      for (int64_t at = 0; at < rows * right.columns; ++at, ++sum) {
        for (int64_t p = 0; p < columns; ++p)
          *sum += a[at / right.columns * columns + p] * b[p * right.columns + at % right.columns];
      }
    }
    return product;
  }

  /// Lays the items out in C order, as their own transposes, or with any strides.
  [[nodiscard]] View place(Random& random, DType dtype) const {
    const Shape shape = items > 1 ? Shape{items, rows, columns} : Shape{rows, columns};
    Shape strides = random.coin() ? strides_of(shape) : random_strides(random, shape);
    if (random.between(0, 3) == 0) strides = items > 1 ? Shape{rows * columns, 1, rows} : Shape{1, rows};
    return view_of(dtype, Values(values.begin(), values.end()), shape, strides);
  }
};

class SmallMatricesFixture : public OnEachTarget {
 protected:
  void SetUp() override {
    OnEachTarget::SetUp();
    set_mode(Mode::all | Mode::any_panic);
    profiler::reset();
  }

  static int64_t copied_bytes() {
    const opx_test::Json routines = opx_test::profile().at("blas");
    EXPECT_GT(opx_test::total(routines, "calls"), 0);
    return opx_test::total(routines, "copied_bytes");
  }
};

OPX_SUITE_ON(cpu_targets(), SmallMatrices, SmallMatricesFixture);

DType draw_dtype(Random& random) { return random.pick({DType::f32, DType::f64}); }
Uplo draw_uplo(Random& random) { return random.pick({Uplo::lower, Uplo::upper}); }
int64_t draw_extent(Random& random, int64_t most) {
  return random.between(1, random.pick<int64_t>({3, 9, most}));
}
/// The counts fall short of a group of lanes, fill some, and leave a tail.
int64_t draw_items(Random& random) { return random.pick<int64_t>({1, 1, 3, 8, 13}); }

/// Expects these values in `out`, and that nothing between its elements was written.
void expect_only(const View& out, const Matrices& expected) {
  EXPECT_EQ(out.array().to_vector<double>(), expected.values);
  const View alike = view_of(out.dtype, out.read(), out.shape, out.strides);
  EXPECT_TRUE(*out.memory == *alike.memory);
}

TEST_P(SmallMatrices, AProductIsExactAtEveryWidthAndHeight) {
  Random random(1);
  for (int64_t columns = 1; columns <= 48; ++columns) {
    for (int64_t rows = 1; rows <= 10; ++rows) {
      const Matrices a = Matrices::draw(random, 1, rows, 2);
      const Matrices b = Matrices::draw(random, 1, 2, columns);
      for (const DType dtype : {DType::f32, DType::f64}) {
        // Without a profile, a plain product takes a shorter way to the kernels.
        const ModeScope scope(random.coin() ? Mode::all : Mode::disabled);
        ASSERT_EQ(
            linalg::gemm(a.place(random, dtype).array(), b.place(random, dtype).array()).to_vector<double>(),
            (a * b).values);
      }
    }
  }
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, AProductTakesAnyStridesFactorsAndBatch) {
  for_all("a product", 150, [](Random& random) {
    const DType dtype = draw_dtype(random);
    const int64_t items = draw_items(random);
    const int64_t depth = draw_extent(random, 48);
    const int64_t shared = random.between(0, 2);
    const Matrices a = Matrices::draw(random, shared == 1 ? 1 : items, draw_extent(random, 20), depth);
    const Matrices b = Matrices::draw(random, shared == 2 ? 1 : items, depth, draw_extent(random, 20));
    const double alpha = random.pick({1.0, -0.5});
    const double beta = random.pick({0.0, 0.0, 2.0});
    Matrices expected = a * b;
    Matrices old = Matrices::draw(random, items, a.rows, b.columns);
    for (std::size_t at = 0; at < old.values.size(); ++at)
      expected.values[at] = alpha * expected.values[at] + beta * old.values[at];
    if (beta == 0) std::ranges::fill(old.values, nan);
    const View out = old.place(random, dtype);
    linalg::gemm(a.place(random, dtype).array(), b.place(random, dtype).array(),
                 {.alpha = alpha, .beta = beta, .out = out.array()});
    expect_only(out, expected);
  });
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, GemvAndSyrkUseTheSameKernels) {
  Random random(2);
  for (int64_t depth = 1; depth <= 48; ++depth) {
    const DType dtype = depth % 3 == 0 ? DType::f64 : DType::f32;
    const Matrices a = Matrices::draw(random, 1, random.between(1, 9), depth);
    const Matrices x = Matrices::draw(random, 1, depth, 1);
    const Array dense = array<double>(a.values, {a.rows, depth}).astype(dtype);
    EXPECT_EQ(linalg::gemv(dense, array<double>(x.values).astype(dtype)).to_vector<double>(), (a * x).values);
    const bool trans = random.coin();
    const Array given = (trans ? a.transposed() : a).place(random, dtype).array();
    EXPECT_EQ(linalg::gemv(given, x.place(random, dtype).array().select(1, 0), {.trans = trans})
                  .to_vector<double>(),
              (a * x).values);
    Matrices gram = a * a.transposed();
    EXPECT_EQ(linalg::syrk(given, {.trans = trans}).to_vector<double>(), gram.values);
    const Uplo uplo = draw_uplo(random);
    const View out = gram.triangle(uplo, 0.25).place(random, dtype);
    linalg::syrk(given, {.uplo = uplo, .trans = trans, .beta = 2, .out = out.array()});
    for (double& value : gram.values) value *= 3;
    expect_only(out, gram.triangle(uplo, 0.25));
  }
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, ALongBatchIsMultipliedInChunksAndInPlace) {
  Random random(3);
  const Matrices a = Matrices::draw(random, 300, 5, 5);
  const Matrices shared = Matrices::draw(random, 1, 5, 5);
  const Array left = array<double>(a.values, {300, 5, 5});
  const Array right = array<double>(shared.values, {5, 5});
  EXPECT_EQ(linalg::gemm(left, left.swapaxes(1, 2)).to_vector<double>(), (a * a.transposed()).values);
  EXPECT_EQ(linalg::gemm(left.reshape({3, 100, 5, 5}), right).to_vector<double>(), (a * shared).values);
  EXPECT_EQ(linalg::gemm(left, right, {.out = left}).to_vector<double>(), (a * shared).values);
  EXPECT_EQ(copied_bytes(), 0);
  const ModeScope scope(Mode::disabled);
  EXPECT_EQ(linalg::gemm(right, right, {.out = right}).to_vector<double>(), (shared * shared).values);
}

TEST_P(SmallMatrices, ABatchOfShallowProductsIsExactAndPanicsAtAnInf) {
  Random random(5);
  for (int64_t depth = 2; depth <= 7; ++depth) {
    for (int64_t columns = 1; columns <= 9; ++columns) {
      for (const DType dtype : {DType::f32, DType::f64}) {
        const Matrices a = Matrices::draw(random, 3, random.between(1, 7), depth);
        const Matrices b = Matrices::draw(random, random.pick({1, 3}), depth, columns);
        const Array left = array<double>(a.values, {3, a.rows, depth}).astype(dtype);
        ASSERT_EQ(linalg::gemm(left, b.place(random, dtype).array()).to_vector<double>(), (a * b).values);
        const Array right = zeros({3, depth, columns}, {.dtype = dtype});
        const Dims place{random.between(0, 2), random.between(0, a.rows - 1), random.between(0, columns - 1)};
        const double large = dtype == DType::f32 ? 1e30 : 1e300;
        left[place[0]][place[1]][0].assign(large);
        right[place[0]][0][place[2]].assign(large);
        ASSERT_EQ(thrown_by<Panic>([&] { linalg::gemm(left, right); }).value().index(), place);
      }
    }
  }
}

TEST_P(SmallMatrices, AProductPanicsAtAnInfInAnyPlace) {
  for (const Mode mode : {Mode::any_panic, Mode::all | Mode::any_panic}) {
    const ModeScope scope(mode);
    for (const auto& [rows, columns] : {std::pair<int64_t, int64_t>{5, 3}, {2, 37}, {6, 1}}) {
      for (int64_t at = 0; at<rows * columns; at += columns> 9 ? 3 : 1) {
        const Array a = ones({rows, 9}, {.dtype = DType::f32});
        const Array b = ones({9, columns}, {.dtype = DType::f32});
        a[at / columns][8].assign(1e30);
        b[8][at % columns].assign(1e30);
        const auto panic = thrown_by<Panic>([&] { linalg::gemm(a, b); });
        ASSERT_TRUE(panic);
        EXPECT_EQ(std::pair(panic->index(), panic->inf_count()),
                  std::pair(Dims{at / columns, at % columns}, int64_t{1}));
      }
    }
  }
}

/// Draws lower triangles whose diagonals dominate and are powers of two, so that substitution is exact.
Matrices draw_factors(Random& random, int64_t items, int64_t order) {
  Matrices factors = Matrices::draw(random, items, order, order).triangle(Uplo::lower, 0);
  for (int64_t at = 0; at < items * order; ++at)
    factors(at / order, at % order, at % order) = at % 3 == 0 ? 32 : 64;
  return factors;
}

struct Extents {
  int64_t items;
  int64_t order;
  int64_t sides;
};

/// Draws the extents of a small system, of a long batch of tiny ones, or of a medium one.
Extents draw_system(Random& random) {
  const int64_t kind = random.between(0, 8);
  if (kind < 3) return {random.pick<int64_t>({8, 13, 139}), random.between(2, 4), draw_extent(random, 32)};
  if (kind == 3) return {random.between(1, 2), random.between(33, 52), draw_extent(random, 41)};
  const int64_t items = draw_items(random);
  return {items, draw_extent(random, items > 3 ? 14 : 32), draw_extent(random, items > 3 ? 9 : 32)};
}

TEST_P(SmallMatrices, CholeskyAndSubstitutionAreExactOnWholeNumbers) {
  for_all("a system", 90, [](Random& random) {
    const DType dtype = draw_dtype(random);
    const auto [items, order, columns] = draw_system(random);
    const bool is_medium = order > 32;
    const Matrices lower = draw_factors(random, is_medium || random.coin() ? items : 1, order);
    const Matrices definite = lower * lower.transposed();
    const Matrices x = Matrices::draw(random, items, order, columns);
    const Uplo uplo = draw_uplo(random);
    const Matrices factor = uplo == Uplo::lower ? lower : lower.transposed();
    const View a = definite.triangle(uplo, nan).place(random, dtype);
    // A batch in place is always copied.
    const bool in_place = items == 1 && random.coin();
    const View factored = in_place ? a : definite.place(random, dtype);
    if (!is_medium) {
      linalg::potrf(a.array(), {.uplo = uplo, .out = factored.array()});
      expect_only(factored, factor);
    }

    const Array given = factor.triangle(uplo, nan).place(random, dtype).array();
    const View b = (definite * x).place(random, dtype);
    const View solved = in_place ? b : (definite * x).place(random, dtype);
    linalg::potrs(given, b.array(), {.uplo = uplo, .out = solved.array()});
    expect_only(solved, x);

    const bool trans = random.coin();
    const bool on_left = random.coin();
    const Matrices taken = trans ? factor.transposed() : factor;
    const Matrices solution = on_left ? x : x.transposed();
    const Array sides = (on_left ? taken * solution : solution * taken).place(random, dtype).array();
    const View out = Matrices{items, solution.rows, solution.columns}.place(random, dtype);
    linalg::trsm(given, sides * -2,
                 {.side = on_left ? Side::left : Side::right,
                  .uplo = uplo,
                  .trans = trans,
                  .alpha = -0.5,
                  .out = out.array()});
    expect_only(out, solution);
  });
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, EachItemPivotsInItsOwnWay) {
  for_all("a system", 70, [](Random& random) {
    const DType dtype = draw_dtype(random);
    const Extents extents = draw_system(random);
    const int64_t items = extents.items;
    const int64_t order = extents.order;
    // Each item is a product of triangles, whose rows are then exchanged.
    Matrices lower = draw_factors(random, items, order);
    for (double& value : lower.values) value /= 32;
    Matrices a = lower * lower.transposed();
    std::vector<double> determinants(items, 1);
    for (int64_t at = 0; at < items * order; ++at) {
      const int64_t item = at / order;
      const int64_t row = at % order;
      const int64_t other = random.between(row, order - 1);
      for (int64_t j = 0; j < order; ++j) std::swap(a(item, row, j), a(item, other, j));
      determinants[item] *= lower(item, row, row) * lower(item, row, row) * (other == row ? 1 : -1);
    }
    const Matrices x = Matrices::draw(random, items, order, extents.sides);
    const Array given = a.place(random, dtype).array();
    const double tolerance = 200 * (dtype == DType::f32 ? 0x1p-23 : 0x1p-52);
    const auto expect_near = [&](const std::vector<double>& got, const std::vector<double>& expected) {
      ASSERT_EQ(got.size(), expected.size());
      for (std::size_t at = 0; at < got.size(); ++at) {
        ASSERT_NEAR(got[at], expected[at], tolerance * std::max(1.0, std::abs(expected[at])));
      }
    };
    expect_near(linalg::solve(given, (a * x).place(random, dtype).array()).to_vector<double>(), x.values);
    expect_near((Matrices{items, order, order, linalg::inverse(given).to_vector<double>()} * (a * x)).values,
                x.values);
    expect_near(linalg::det(given).to_vector<double>(), determinants);
  });
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, AConditionThatTheQuickBoundOverstatesIsMeasured) {
  // This triangle's inverse has just two diagonals, but would grow as 2^n if its terms didn't cancel.
  const Array a = triu(ones({30, 30}, {.dtype = DType::f32}));
  std::vector<float> last(30);
  last.back() = 1;
  EXPECT_EQ(linalg::solve(a, ones({30}, {.dtype = DType::f32})).to_vector<float>(), last);
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, TheLargestMediumSystemIsSolved) {
  constexpr int64_t order = 128;
  for (const DType dtype : {DType::f32, DType::f64}) {
    // The inverse of a triangle of ones has two diagonals. Reversing the rows makes each step pivot.
    const Array a = triu(ones({order, order}, {.dtype = dtype})).flip({0});
    const Array identity = eye(order, {.dtype = dtype});
    const auto inverse =
        (identity - diag(ones({order - 1}, {.dtype = dtype}), {.k = 1})).flip({1}).to_vector<double>();
    EXPECT_EQ(linalg::inverse(a).to_vector<double>(), inverse);
    EXPECT_EQ(linalg::solve(a, identity).to_vector<double>(), inverse);
    EXPECT_EQ(linalg::det(a).item<double>(), 1);
  }
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, AMediumMatrixThatIsSingularUpToRoundingIsRefused) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const int64_t row : {0, 17, 40}) {
      const Array a = normal({41, 41}, {.generator = Generator(row), .dtype = dtype});
      a[row].assign(a[5] * 0.1 + a[23] * 0.7);
      EXPECT_TRUE(thrown_by<LinalgError>([&] { linalg::solve(a, ones({41}, {.dtype = dtype})); }));
      EXPECT_TRUE(thrown_by<LinalgError>([&] { linalg::inverse(a); }));
    }
  }
}

TEST_P(SmallMatrices, CofactorsOfNearlyParallelRowsLoseNothing) {
  if (GetParam() == HWY_SCALAR || GetParam() == HWY_EMU128) GTEST_SKIP() << "They need a fused multiply-add.";
  // Products of these elements don't fit f32, and elimination gets the determinant wrong.
  constexpr float k = 5001;
  const Array a = array<float>({1, 0, 0, 0, k + 1, k, 0, k, k - 1}, {3, 3}).broadcast_to({9, 3, 3}).copy();
  EXPECT_THAT(linalg::det(a).to_vector<float>(), testing::Each(-1));
}

TEST_P(SmallMatrices, ADeterminantOfOrderFourIsAccurateHoweverMuchItsExpansionCancels) {
  Random random(8);
  constexpr int64_t items = 203;
  // Every third item is near to a matrix of rank 2. Whole numbers make the reference exact.
  Matrices a = Matrices::draw(random, items, 4, 4);
  const Matrices low_rank = Matrices::draw(random, items, 4, 2) * Matrices::draw(random, items, 2, 4);
  std::vector<double> expected(items);
  for (int64_t item = 0; item < items; ++item) {
    for (int64_t at = 0; at < 16; ++at) {
      a(item, at / 4, at % 4) +=
          (at % 5 == 0 ? 11 : 0) + (item % 3 == 0 ? 333 * low_rank.first_of(item)[at] : 0);
    }
    std::array<int64_t, 4> columns{0, 1, 2, 3};
    do {
      double term = 1;
      for (int64_t i = 0; i < 4; ++i) {
        term *= a(item, i, columns[i]);
        for (int64_t k = 0; k < i; ++k) term *= columns[k] > columns[i] ? -1 : 1;
      }
      expected[item] += term;
    } while (std::next_permutation(columns.begin(), columns.end()));
  }
  const auto found =
      linalg::det(array<double>(a.values, {items, 4, 4}).astype(DType::f32)).to_vector<double>();
  for (int64_t item = 0; item < items; ++item) {
    ASSERT_NEAR(found[item] / expected[item], 1, item % 3 == 0 ? 1e-3 : 1e-6) << item;
  }
}

TEST_P(SmallMatrices, AnIllConditionedTinyInverseHasSmallResiduals) {
  constexpr int64_t items = 40;
  constexpr double epsilon = 0x1p-23;
  for (const int64_t order : {2, 3, 4}) {
    // Each item is near to a matrix of rank 1, so that plain cofactors would cancel.
    const auto draw = [&](int seed, int64_t rows, int64_t columns) {
      return uniform({items, rows, columns},
                     {.low = 1, .high = 2, .generator = Generator(seed), .dtype = DType::f32});
    };
    const Array a = draw(1, order, 1) * draw(2, 1, order) + eye(order, {.dtype = DType::f32}) * 1e-3;
    const Matrices given{items, order, order, a.to_vector<double>()};
    const Matrices inverse{items, order, order, linalg::inverse(a).to_vector<double>()};
    Matrices product = given * inverse;
    for (int64_t at = 0; at < items * order * order; ++at) {
      const int64_t row = at / order % order;
      // No row of a sums to more than 4 * order, and no element of the inverse is much above 1e3.
      ASSERT_NEAR(product.values[at], row == at % order ? 1 : 0, epsilon * 4 * order * 1e3);
    }
  }
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, CofactorsThatLeaveTheRangeGiveWayToElimination) {
  for (const double scale : {0x1p-70, 0x1p70}) {
    const Array identity = eye(3, {.dtype = DType::f32}).broadcast_to({9, 3, 3});
    EXPECT_EQ(linalg::inverse(identity * scale).to_vector<double>(), (identity / scale).to_vector<double>());
  }
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, ASingularTinyItemIsFoundInAnyLane) {
  constexpr int64_t items = 11;
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (int64_t order = 2; order <= 4; ++order) {
      for (int64_t item = 0; item < items; ++item) {
        const Array a = uniform({items, order, order}, {.generator = Generator(6), .dtype = dtype}) +
                        eye(order, {.dtype = dtype}) * 4;
        a[item][item % order].assign(a[item][(item + 1) % order] * 0.3);
        EXPECT_EQ(thrown_by<LinalgError>([&] { linalg::inverse(a, {.rcond = 1e-5}); }).value().item(),
                  Dims{item});
        EXPECT_EQ(thrown_by<LinalgError>([&] { linalg::solve(a, a, {.rcond = 1e-5}); }).value().item(),
                  Dims{item});
      }
    }
  }
}

TEST_P(SmallMatrices, ANanOrInfInAnyPlaceIsRefused) {
  for (const auto& [items, order] :
       {std::pair<int64_t, int64_t>{1, 3}, {9, 2}, {9, 3}, {9, 4}, {9, 5}, {1, 35}}) {
    for (const double bad : {nan, inf}) {
      for (int64_t at = 0; at<order * order; at += order> 9 ? 68 : 1) {
        const Array good = (eye(order, {.dtype = DType::f64}) * 4).broadcast_to({items, order, order}).copy();
        const Array a = good.copy();
        a[at % items][at / order][at % order].assign(bad);
        const auto info = [](const char* op, const std::vector<Array>& operands) {
          const auto error = thrown_by<LinalgError>([&] { execute(std::string("linalg.") + op, operands); });
          return error ? error->info() : 0;
        };
        const bool is_read = at / order >= at % order;
        EXPECT_EQ(std::tuple(info("inverse", {a}), info("det", {a}), info("solve", {a, good})),
                  std::tuple(-1, -1, -1));
        EXPECT_EQ(std::pair(info("solve", {good, a}), info("potrs", {good, a})),
                  (std::pair<int64_t, int64_t>(-2, -2)));
        EXPECT_EQ(info("potrs", {a, good}), is_read ? -1 : 0);
        if (std::isnan(bad)) {
          EXPECT_EQ(info("potrf", {a}), is_read ? at / order + 1 : 0);
        }
      }
    }
  }
}

TEST_P(SmallMatrices, AnUnusualItemTakesOnlyItsNeighboursToTheGeneralPath) {
  constexpr int64_t items = 2000;
  const Array a = array<double>({2, 1, 0, 4}, {2, 2}).broadcast_to({items, 2, 2}).copy();
  a[1234].assign(array<double>({1, 0, 0, 0x1p-80}, {2, 2}));
  const Array inverses = linalg::inverse(a);
  const int64_t copied = copied_bytes();
  EXPECT_THAT(copied, testing::AllOf(testing::Gt(0), testing::Lt(items * 32 / 4)));
  EXPECT_THAT(inverses[1234].to_vector<double>(), testing::ElementsAre(1, 0, 0, 0x1p80));
  EXPECT_THAT(sum(inverses.select(1, 0), {.axes = {0}}).to_vector<double>(),
              testing::ElementsAre(0.5 * (items - 1) + 1, -0.125 * (items - 1)));
  a[1777].assign(1);
  EXPECT_EQ(thrown_by<LinalgError>([&] { linalg::inverse(a); }).value().item(), Dims{1777});
}

TEST_P(SmallMatrices, ASharedMatrixThatTheyLeaveIsFactorisedOnce) {
  constexpr int64_t order = 16;
  const Array a = eye(order, {.dtype = DType::f64}) * 4;
  const Array x = linalg::solve(a, ones({300, order, 1}, {.dtype = DType::f64}));
  EXPECT_EQ(copied_bytes(), order * order * 8);
  EXPECT_THAT(x.to_vector<double>(), testing::Each(0.25));
}

TEST_P(SmallMatrices, ABatchHasTheSameBitsOnAnyThreadCount) {
  const Array a = uniform({3001, 6, 6}, {.generator = Generator(4), .dtype = DType::f32}) +
                  eye(6, {.dtype = DType::f32}) * 6;
  EXPECT_TRUE(bits_ignore_threads([&] { return linalg::solve(a, linalg::gemm(a, a)); }));
  EXPECT_EQ(copied_bytes(), 0);
}

TEST_P(SmallMatrices, OpsThatFollowABatchOntoItsTeamKeepTheirBitsAndPanics) {
  const Array a = uniform({3001, 3, 3}, {.generator = Generator(7), .dtype = DType::f64}) +
                  eye(3, {.dtype = DType::f64}) * 3;
  EXPECT_TRUE(bits_ignore_threads(
      [&] { return linalg::det(sin(linalg::inverse(a) + a[0]) - a.swapaxes(1, 2) * 2); }));
  set_threads(2);
  const Array divisors = ones(a.shape(), {.dtype = DType::f64});
  divisors[2500][1][2].assign(0);
  const auto panic = thrown_by<Panic>([&] { return linalg::inverse(a) / divisors; });
  EXPECT_EQ(panic.value().index(), (Dims{2500, 1, 2}));
}

TEST_P(SmallMatrices, AWideningTransposeMayFollowABatchOntoItsTeam) {
  // A team's results are known by address, so bytes that reuse the memory follow the team too.
  set_threads(2);
  constexpr int64_t items = 4001;
  std::vector<double> memory(items * 9);
  const Array a = eye(3, {.dtype = DType::f64}).broadcast_to({items, 3, 3}).copy();
  linalg::inverse(a, {.out = wrap(memory.data(), {items, 3, 3})});
  auto* const bytes = reinterpret_cast<std::uint8_t*>(memory.data());
  constexpr int64_t rows = 40;
  constexpr int64_t columns = 1001;
  std::fill_n(bytes, rows * columns, 7);
  EXPECT_TRUE(wrap(bytes, {rows, columns}).transpose().to_vector<std::complex<double>>() ==
              std::vector<std::complex<double>>(rows * columns, 7));
}

}  // namespace
}  // namespace opx::test::small_matrices
