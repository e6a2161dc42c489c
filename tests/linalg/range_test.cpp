// No step of a BLAS or LAPACK routine may overflow or vanish on the way to a result that fits.

#include <algorithm>
#include <cmath>
#include <complex>
#include <map>

#include "support/checks.hpp"

namespace opx_test::linalg_range {
namespace {

namespace linalg = opx::linalg;
using opx::Array;
using opx::DType;
using std::int64_t;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;
using Complex = std::complex<double>;
using Wide = std::complex<long double>;

struct Range {
  explicit Range(DType dtype) : single(dtype == DType::f32 || dtype == DType::c64) {}

  bool single;
  int digits = single ? 24 : 53;
  /// 2^top is the least power that overflows, and 2^bottom the least subnormal.
  int top = single ? 128 : 1024;
  int bottom = single ? -149 : -1074;
};

Array scaled(const std::vector<Complex>& values, const opx::Dims& shape, DType dtype, int exponent) {
  std::vector<Complex> products;
  products.reserve(values.size());
  for (const Complex value : values)
    products.emplace_back(std::ldexp(value.real(), exponent), std::ldexp(value.imag(), exponent));
  // The CPU converts the values, so that a GPU needs no kernel for it.
  return opx::wrap(products.data(), shape).astype(dtype).to(opx::default_device());
}

/// A routine's operands, and the power to which each enters the result. An operand is a "vector", a "triple",
/// a "matrix", or a "dominant" Hermitian one; "lu" is the same but for its lower triangle, which isn't
/// scaled.
struct Law {
  std::vector<std::string> operands;
  std::vector<double> degrees;
  /// The index of the result that follows the law. The others don't change, or are unique only up to sign.
  std::size_t result = 0;
};

const std::map<std::string, Law> laws{
    {"dot", {{"vector", "vector"}, {1, 1}}},
    {"dotc", {{"vector", "vector"}, {1, 1}}},
    {"nrm2", {{"vector"}, {1}}},
    {"asum", {{"vector"}, {1}}},
    {"iamax", {{"vector"}, {0}}},
    {"iamin", {{"vector"}, {0}}},
    {"scal", {{"vector"}, {1}}},
    {"gemv", {{"matrix", "vector"}, {1, 1}}},
    {"symv", {{"matrix", "vector"}, {1, 1}}},
    {"trsv", {{"dominant", "vector"}, {-1, 1}}},
    {"ger", {{"vector", "vector", "zeros"}, {1, 1, 0}}},
    {"geru", {{"vector", "vector", "zeros"}, {1, 1, 0}}},
    {"gerc", {{"vector", "vector", "zeros"}, {1, 1, 0}}},
    {"gemm", {{"matrix", "matrix"}, {1, 1}}},
    {"symm", {{"matrix", "matrix"}, {1, 1}}},
    {"syrk", {{"matrix"}, {2}}},
    {"syr2k", {{"matrix", "matrix"}, {1, 1}}},
    {"herk", {{"matrix"}, {2}}},
    {"trmm", {{"matrix", "matrix"}, {1, 1}}},
    {"trsm", {{"dominant", "matrix"}, {-1, 1}}},
    {"potrf", {{"dominant"}, {0.5}}},
    {"potrs", {{"dominant", "matrix"}, {-2, 1}}},
    {"getrf", {{"dominant"}, {1}}},
    {"getrs", {{"lu", "pivots", "matrix"}, {-1, 0, 1}}},
    {"solve", {{"dominant", "matrix"}, {-1, 1}}},
    {"inverse", {{"dominant"}, {-1}}},
    {"geqrf", {{"dominant"}, {1}, 1}},
    {"gesvd", {{"matrix"}, {1}, 1}},
    {"syev", {{"dominant"}, {1}}},
    {"heev", {{"dominant"}, {1}}},
    {"det", {{"dominant"}, {5}}},
    {"slogdet", {{"dominant"}, {0}}},
    {"rcond", {{"dominant"}, {0}}},
    {"lstsq", {{"dominant", "matrix"}, {-1, 1}}},
    {"pinv", {{"dominant"}, {-1}}},
    {"matrix_rank", {{"dominant"}, {0}}},
    {"matrix_norm", {{"matrix"}, {1}}},
    {"matrix_power", {{"matrix"}, {2}}},
    {"cross", {{"triple", "triple"}, {1, 1}}},
    {"tensordot", {{"matrix", "matrix"}, {1, 1}}},
};

/// One routine on small whole numbers, which every scaling keeps exact.
class Scaling {
 public:
  Scaling(const opx::OpInfo& op, DType dtype, Random& random)
      : op_(op), law_(laws.at(op.name.substr(7))), dtype_(dtype), range_(dtype), random_(random) {
    const bool complex = dtype == DType::c64 || dtype == DType::c128;
    for (const std::string& kind : law_.operands) {
      std::vector<Complex>& values = values_.emplace_back(kind == "triple"   ? 3
                                                          : kind == "vector" ? order
                                                                             : order * order);
      for (Complex& value : values) {
        if (kind != "zeros") value = Complex(random.between(-3, 3), complex ? random.between(-3, 3) : 0);
      }
      for (int64_t i = 0; i < order && (kind == "dominant" || kind == "lu"); ++i) {
        for (int64_t j = 0; j < i; ++j) values[j * order + i] = std::conj(values[i * order + j]);
        values[i * order + i] = random.between(24, 31);
      }
      by_columns_.push_back(random.coin());
    }
    for (const char* const flag : {"trans", "conjugate", "conjugate_a", "conjugate_b"}) {
      if (takes(flag)) options_[flag] = random.coin();
    }
    if (takes("uplo")) options_["uplo"] = random.pick({opx::Uplo::lower, opx::Uplo::upper});
    if (takes("side")) options_["side"] = random.pick({opx::Side::left, opx::Side::right});
    if (takes("ord")) options_["ord"] = random.pick({"fro", "nuc", "1", "2", "inf"});
    if (takes("n")) options_["n"] = 2;
    plain_ = run(std::vector<int>(values_.size()), 0);
  }

  /// Draws exponents and checks the result. Returns false, with no check, if the result would overflow.
  bool check() {
    std::vector<int> exponents;
    double total = 0;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const bool is_large = law_.operands[i] == "dominant" || law_.operands[i] == "lu";
      const int exponent = draw_exponent(is_large ? 5 : 2);
      exponents.push_back(law_.degrees[i] == 0.5 ? exponent / 2 * 2 - (exponent > 0 ? 2 : 0) : exponent);
      total += law_.degrees[i] * exponents.back();
    }
    const int of_alpha =
        takes("alpha") ? std::clamp(draw_exponent(5) - static_cast<int>(total), range_.bottom, range_.top - 1)
                       : 0;
    const int exponent = static_cast<int>(total) + of_alpha;
    std::vector<Wide> expected;
    long double greatest = 0;
    for (std::size_t i = 0; i < plain_.size(); ++i) {
      expected.push_back(Wide(plain_[i]) * std::ldexp(1.0L, is_in_l(i) ? 0 : exponent));
      if (!is_in_l(i))
        greatest = std::max({greatest, std::abs(expected[i].real()), std::abs(expected[i].imag())});
    }
    if (greatest >= std::ldexp(0.999L, range_.top)) return false;
    const std::vector<Complex> got = run(exponents, of_alpha);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const long double allowed =
          std::ldexp(is_in_l(i) ? 1 : greatest, 7 - range_.digits) + std::ldexp(32.0L, range_.bottom);
      if (std::abs(Wide(got[i]) - expected[i]) <= allowed) continue;
      ADD_FAILURE() << op_.name << " of " << dtype_ << " with exponents " << testing::PrintToString(exponents)
                    << " and " << of_alpha << " gave " << got[i] << " for " << expected[i];
      break;
    }
    return true;
  }

 private:
  static constexpr int64_t order = 5;

  [[nodiscard]] bool takes(const std::string& option) const {
    return std::ranges::count(op_.options, option) > 0;
  }
  [[nodiscard]] bool is_in_l(std::size_t i) const {
    return op_.name == "linalg.getrf" && i / order > i % order;
  }

  /// Draws an exponent for values of so many bits. Half of the draws are at the very ends.
  int draw_exponent(int bits) {
    const int top = range_.top - bits;
    return static_cast<int>(random_.pick<int64_t>(
        {top, top - random_.between(1, 3), range_.bottom, range_.bottom + random_.between(1, range_.digits),
         0, random_.between(range_.bottom, top), random_.between(range_.bottom, top) / 2}));
  }

  std::vector<Complex> run(const std::vector<int>& exponents, int of_alpha) {
    std::vector<Array> operands;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const std::string& kind = law_.operands[i];
      std::vector<Complex> values = values_[i];
      for (std::size_t at = 0; at < values.size(); ++at) {
        const bool is_in_l = kind == "lu" && at / order > at % order;
        values[at] *= is_in_l ? 0.25 : std::ldexp(1.0, exponents[i]);
      }
      if (kind == "pivots") {
        operands.push_back(opx::array<int64_t>({3, 1, 4, 4, 4}));
      } else if (kind == "vector" || kind == "triple") {
        operands.push_back(scaled(values, {values.size()}, dtype_, 0));
      } else {
        const Array matrix = scaled(values, {order, order}, dtype_, 0);
        operands.push_back(by_columns_[i] && kind != "lu" ? matrix.transpose() : matrix);
      }
    }
    if (takes("alpha")) options_["alpha"] = std::ldexp(1.0, of_alpha);
    return opx::execute(op_.name, operands, options_).at(law_.result).to_vector<Complex>();
  }

  const opx::OpInfo& op_;
  const Law& law_;
  DType dtype_;
  Range range_;
  Random& random_;
  std::vector<std::vector<Complex>> values_;
  std::vector<bool> by_columns_;
  opx::Attributes options_;
  std::vector<Complex> plain_;
};

OPX_SUITE_ON_EACH_DEVICE(LinalgRange);

TEST_P(LinalgRange, ScalingTheOperandsScalesTheResult) {
  // These add or move their operands, and the sparse ones gather for the dense ones' kernels.
  const auto has_no_law = testing::ContainsRegex("axpy|rot$|swap|sparse|to_dense");
  // On a GPU, the range of the others' steps is cuBLAS's and cuSOLVER's.
  const auto is_scaled_on_gpu =
      testing::ContainsRegex("potrs|getr|solve|inverse|geqrf|det|rcond|lstsq|pinv|rank|cross");
  Random random(14);
  for (const opx::OpInfo& op : opx::ops()) {
    if (!op.name.starts_with("linalg.") || testing::Value(op.name, has_no_law)) continue;
    ASSERT_TRUE(laws.contains(op.name.substr(7))) << "give the law of " << op.name;
    if (on_gpu() && !testing::Value(op.name, is_scaled_on_gpu)) continue;
    for (const DType dtype : op.dtypes) {
      if (dtype == DType::f16 || dtype == DType::bf16) continue;
      // A real dot is the reduction of that name, whose own tests scale it.
      if (op.name == "linalg.dot" && (dtype == DType::f32 || dtype == DType::f64)) continue;
      int checked = 0;
      for (int draw = 0; draw < by_device(12, 3); ++draw) {
        Scaling scaling(op, dtype, random);
        for (int round = 0; round < by_device(16, 8); ++round) checked += scaling.check() ? 1 : 0;
      }
      EXPECT_GE(checked, by_device(48, 6)) << op.name << ' ' << dtype;
    }
  }
}

TEST_P(LinalgRange, TrsmDividesByASubnormalDiagonal) {
  const Array a = scaled({2, 0, 1, 1}, {2, 2}, DType::f32, -130);
  const Array b = scaled({2, 4, 4, 6}, {2, 2}, DType::f32, -130);
  const opx::ModeScope scope(opx::Mode::any_panic);
  EXPECT_THAT(values_of(linalg::trsm(a, b)), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(values_of(linalg::trsm(a, b, {.out = b})), ElementsAre(1, 2, 3, 4));
}

TEST_P(LinalgRange, APivotMayBeSubnormalBesideOrdinaryColumns) {
  const double tiny = std::ldexp(1.0, -140);
  const Array a = scaled({1, 1, 1, 0, 2 * tiny, 2 * tiny, 0, tiny, 4 * tiny}, {3, 3}, DType::f32, 0);
  const Array b = scaled({6, 10 * tiny, 14 * tiny}, {3}, DType::f32, 0);
  const auto [lu, pivots] = linalg::getrf(a);
  EXPECT_THAT(values_of(lu), ElementsAre(1, 1, 1, 0, 2 * tiny, 2 * tiny, 0, 0.5, 3 * tiny));
  EXPECT_THAT(values_of(linalg::getrs(lu, pivots, b)), ElementsAre(1, 2, 3));
  EXPECT_THAT(values_of(linalg::solve(a, b)), Pointwise(DoubleNear(1e-5), Values{1, 2, 3}));
  EXPECT_THAT(values_of(linalg::solve(a, b, {.rcond = 0})), Pointwise(DoubleNear(1e-5), Values{1, 2, 3}));
}

TEST_P(LinalgRange, ADeterminantNeitherOverflowsNorVanishesOnTheWay) {
  // The products of the first pivots leave the range, and the second matrix's multiplier underflows.
  const Array pivots = opx::eye(8, {.dtype = DType::f64});
  pivots.diagonal().assign(
      opx::array<double>({0x1p300, 0x1p300, 0x1p300, 0x1p300, 0x1p-300, 0x1p-300, 0x1p-300, 0x3p-300}));
  EXPECT_EQ(linalg::det(pivots).item<double>(), 3);
  EXPECT_EQ(linalg::det(pivots.flip()).item<double>(), 3);
  const Array rows = opx::array<double>({0x1p600, 0x1p600, 0x1p-600, 0x3p-600}, {2, 2});
  for (const Array& a : {rows, rows.transpose(), rows.copy(opx::Order::f)})
    EXPECT_EQ(linalg::det(a).item<double>(), 2);
  // This one passes the range of long double too.
  const Array large = opx::eye(100, {.dtype = DType::f64}) * 0x1p300;
  EXPECT_EQ(linalg::det(large).item<double>(), inf);
  EXPECT_NEAR(linalg::slogdet(large).log_abs.item<double>(), 30000 * std::log(2.0), 1e-10);
  EXPECT_NEAR(linalg::slogdet(rows * 0x1p-470).log_abs.item<double>(), -939 * std::log(2.0), 1e-12);
}

TEST_P(LinalgRange, IamaxTellsApartComplexMagnitudesThatOverflow) {
  const Array x = scaled({{2, 3}, {3, 3}, {2, 2}}, {3}, DType::c64, 126);
  EXPECT_EQ(linalg::iamax(x), 1);
  EXPECT_EQ(linalg::iamin(x), 2);
}

class BlasRange : public FreshSettings {
 protected:
  void TearDown() override { opx::set_threads(threads_); }

 private:
  int threads_ = opx::threads();
};

TEST_F(BlasRange, AnOverflowOnAnyThreadIsComputedAgain) {
  opx::set_threads(2);
  // The first is OpenBLAS's, and the others are opx's own tall and deep products.
  for (const auto& [m, k, n] : {std::array<int64_t, 3>{200, 200, 200}, {8192, 16, 16}, {16, 8192, 16}}) {
    for (const int64_t place : {0, -1}) {
      const Array a = opx::zeros({m, k});
      const Array b = opx::zeros({k, n});
      const int64_t i = (m + place) % m;
      const int64_t p = (k + place) % k;
      const int64_t j = (n + place) % n;
      a.data<float>()[i * k + p] = 0x3p100F;
      b.data<float>()[p * n + j] = 0x5p100F;
      Values expected(m * n);
      expected[i * n + j] = 0xFp100;
      EXPECT_EQ(values_of(linalg::gemm(a, b, {.alpha = 0x1p-100})), expected) << m << ' ' << place;
    }
  }
}

TEST_F(BlasRange, AnUpdateInPlaceKeepsWhatOutHeld) {
  for (const int64_t n : {2, 40}) {
    const Array x = opx::full({n}, 0x1p70);
    const Array gram = opx::full({n, n}, 0x1p100);
    linalg::syrk(x.reshape({n, 1}), {.alpha = 0x1p-40, .beta = 2, .out = gram});
    EXPECT_EQ(gram.at<double>({n - 1, 0}), 0x3p100);
    EXPECT_EQ(gram.at<double>({0, n - 1}), 0x1p100);
    const Array sum = opx::full({n, n}, 0x1p100);
    linalg::ger(x, x, sum, {.alpha = 0x1p-40, .out = sum});
    EXPECT_EQ(values_of(sum), Values(n * n, 0x2p100));
  }
}

TEST_F(BlasRange, APartialSumMayOverflowInPlace) {
  for (const int64_t n : {1, 40}) {
    const Array a = opx::array<float>({0x1p127, 0x1p127, -0x1p127}).broadcast_to({n, 3}).copy();
    const Array sum = opx::full({n, n}, 0x1p126);
    linalg::gemm(a, opx::ones({3, n}), {.beta = 1, .out = sum});
    EXPECT_EQ(values_of(sum), Values(n * n, 0x3p126));
  }
  const Array b = opx::array<float>({0x1p64, 0x3p126});
  linalg::trsv(opx::array<float>({1, 0, 0x1p64, 1}, {2, 2}), b, {.out = b});
  EXPECT_EQ(values_of(b), (Values{0x1p64, -0x1p126}));
}

TEST_F(BlasRange, BatchesAndBf16AreComputedAgainToo) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const Array a = opx::full({3, 2, 2}, 0x1p70, {.dtype = dtype});
    EXPECT_EQ(values_of(linalg::gemm(a, a, {.alpha = 0x1p-40})), Values(12, 0x2p100));
  }
}

TEST_F(BlasRange, WhatDoesNotFitStaysInfiniteAndWhatIsInheritedStays) {
  const Array a = opx::array<double>({0x1p600, 0x1p600, 0x1p600, -0x1p600, nan, 1}, {3, 2});
  EXPECT_THAT(values_of(linalg::gemv(a, opx::array<double>({0x1p600, 0x1p600}))), same_values({inf, 0, nan}));
}

}  // namespace
}  // namespace opx_test::linalg_range
