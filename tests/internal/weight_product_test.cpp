// These tests call the CPU's own products directly, so none of them can pass by way of BLAS.

#include "backends/cpu/linalg/weight_product.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <sys/mman.h>

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "array/elements/convert.hpp"
#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/linalg/gemv_kernels.hpp"
#include "backends/cpu/linalg/thin_product.hpp"
#include "backends/cpu/neural/fused_layers.hpp"

namespace opx::cpu {
namespace {

using std::int64_t;

/// A batch of matrices of small whole numbers, whose products add up exactly. Its lines have gaps between
/// them, and a page that faults follows its last element.
class Operand {
 public:
  Operand(DType dtype, int64_t rows, int64_t columns, Order order = Order::c, int64_t items = 1,
          int64_t gap = 3) {
    const int64_t pitch = (order == Order::c ? columns : rows) + gap;
    const int64_t item_stride = (order == Order::c ? rows : columns) * pitch;
    const int64_t count = items * item_stride - gap;
    const auto bytes = static_cast<std::size_t>(count * size_of(dtype));
    mapped_bytes_ = (bytes / guard_bytes + 2) * guard_bytes;
    mapped_ = static_cast<std::byte*>(
        mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    std::byte* const end = mapped_ + mapped_bytes_ - guard_bytes;
    mprotect(end, guard_bytes, PROT_NONE);
    buffer_ = borrow_host_buffer(end - bytes, nullptr);
    matrix = {{buffer_.get(), 0, dtype},     rows,       columns, order == Order::c ? pitch : 1,
              order == Order::c ? 1 : pitch, item_stride};
    std::minstd_rand random(static_cast<unsigned>(count));
    for (int64_t i = 0; i < count; ++i) {
      const double value = static_cast<double>(random() % 7) - 3;
      convert_element(&value, DType::f64, end - bytes + i * size_of(dtype), dtype);
    }
  }
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;
  ~Operand() { munmap(mapped_, mapped_bytes_); }

  /// Returns an item's elements in row-major order.
  [[nodiscard]] std::vector<double> values(int64_t item = 0) const {
    std::vector<double> all;
    for (int64_t row = 0; row < matrix.rows; ++row) {
      for (int64_t column = 0; column < matrix.columns; ++column)
        all.push_back(element_as_double(element_at(matrix.item(item), row, column), matrix.view.dtype));
    }
    return all;
  }
  void set(int64_t row, int64_t column, double value) const {
    convert_element(&value, DType::f64, element_at(matrix, row, column), matrix.view.dtype);
  }
  [[nodiscard]] std::byte* first() const { return address_of(matrix.view); }
  [[nodiscard]] SmallMatrix small() const {
    return {first(),
            matrix.rows,
            matrix.columns,
            matrix.rows > 1 ? matrix.row_stride : 1,
            matrix.columns > 1 ? matrix.column_stride : 1,
            0};
  }

  Matrix matrix;

 private:
  static constexpr std::size_t guard_bytes = std::size_t{1} << 16U;

  std::byte* mapped_;
  std::size_t mapped_bytes_;
  std::shared_ptr<Buffer> buffer_;
};

/// Both matrices are in row-major order.
std::vector<double> product_of(const std::vector<double>& a, const std::vector<double>& b, int64_t depth) {
  const int64_t rows = std::ssize(a) / depth;
  const int64_t columns = std::ssize(b) / depth;
  std::vector<double> c(static_cast<std::size_t>(rows * columns));
  for (int64_t i = 0; i < rows * depth; ++i) {
    const double factor = a[i];
    const double* const row = b.data() + i % depth * columns;
    double* const sums = c.data() + i / depth * columns;
    for (int64_t j = 0; j < columns; ++j) sums[j] += factor * row[j];
  }
  return c;
}

class OwnProducts : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override {
    select(GetParam());
    if (product_kernels(DType::f32).panel_columns == 0)
      GTEST_SKIP() << "This target leaves every product to BLAS.";
  }
  void TearDown() override { select(0); }

  /// Runs c = a * b / 2 + bias by each method that b's order and dtype allow, and calls `check(method's
  /// answer)`.
  template <class Check>
  static void by_each_method(const Operand& a, const Operand& b, const Operand& bias, const Operand& c,
                             const Check& check) {
    const ProductKernels& kernels = product_kernels(b.matrix.view.dtype);
    const BlockedProduct product{
        a.first(),     a.matrix.row_stride, as_right_factor(b.matrix), c.first(), c.matrix.row_stride,
        c.matrix.rows, c.matrix.columns,    a.matrix.columns,          0.5,       bias.first()};
    std::vector methods{ProductMethod::packed};
    if (!product.b.by_columns) methods.push_back(ProductMethod::row_sums);
    if (product.b.by_columns && product.depth >= kernels.panel_columns)
      methods.push_back(ProductMethod::dots);
    if (product.b.by_columns && product.b.dtype == a.matrix.view.dtype)
      methods.push_back(ProductMethod::transposed);
    const ProductMethod best = product.best_method(kernels);
    if (best == ProductMethod::short_dots || best == ProductMethod::short_row_sums) methods.push_back(best);
    for (const ProductMethod method : methods) {
      SCOPED_TRACE(testing::Message()
                   << "method " << static_cast<int>(method) << " on " << product.rows << " x "
                   << product.columns << " x " << product.depth << " of " << product.b.dtype);
      for (int64_t row = 0; row < product.rows; ++row)  // These bytes make NaNs.
        std::memset(element_at(c.matrix, row, 0), 0xFF,
                    static_cast<std::size_t>(product.columns * product.size()));
      check(product.run(method, kernels));
    }
  }

 private:
  static void select(int64_t target) {
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().DeInit();
  }
};

INSTANTIATE_TEST_SUITE_P(Target, OwnProducts, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST_P(OwnProducts, EachMethodIsExactWithAnyTails) {
  const std::vector<std::array<int64_t, 3>> shapes{
      {1, 1, 1},   {1, 67, 33},   {2, 3, 47},   {3, 64, 5},   {4, 37, 64},   {5, 32, 39},   {7, 97, 35},
      {9, 17, 40}, {16, 401, 34}, {33, 65, 32}, {8, 70, 803}, {1030, 5, 33}, {100, 520, 3}, {2, 5, 6151}};
  for (const auto& [rows, columns, depth] : shapes) {
    for (const DType dtype : {DType::f32, DType::f64, DType::bf16, DType::f16}) {
      if (product_kernels(dtype).panel_columns == 0) continue;
      for (const Order order : {Order::c, Order::f}) {
        const DType compute = compute_dtype(dtype);
        const int64_t gap = dtype == compute && order == Order::f ? 0 : 3;
        const Operand a(compute, rows, depth, Order::c, 1, rows % 2);
        const Operand b(dtype, depth, columns, order, 1, gap);
        const Operand bias(compute, 1, columns);
        const Operand c(compute, rows, columns);
        std::vector<double> wanted = product_of(a.values(), b.values(), depth);
        const std::vector<double> added = bias.values();
        for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] = wanted[i] / 2 + added[i % added.size()];
        // This lies between two rows of c, unless there is only one.
        const std::byte* const between = element_at(c.matrix, 0, rows > 1 ? columns : -1);
        const double untouched = element_as_double(between, compute);
        by_each_method(a, b, bias, c, [&](bool is_finite) {
          EXPECT_TRUE(is_finite);
          EXPECT_TRUE(c.values() == wanted);
          EXPECT_EQ(element_as_double(between, compute), untouched);
        });
      }
    }
  }
}

TEST_P(OwnProducts, EachMethodNoticesOneBadResultAnywhere) {
  constexpr int64_t rows = 7, columns = 37, depth = 400;
  for (const Order order : {Order::c, Order::f}) {
    const Operand a(DType::f32, rows, depth);
    const Operand b(DType::f32, depth, columns, order);
    const Operand bias(DType::f32, 1, columns);
    const Operand c(DType::f32, rows, columns);
    const auto expect = [&](bool wanted) {
      by_each_method(a, b, bias, c, [&](bool is_finite) { EXPECT_EQ(is_finite, wanted); });
    };
    for (int64_t i = 0; i < rows * columns; ++i) {
      a.set(i / columns, i, 1e30);
      b.set(i, i % columns, 1e30);
      expect(false);
      a.set(i / columns, i, 1);
      b.set(i, i % columns, 1);
    }
    for (int64_t column = 0; column < columns; ++column) bias.set(0, column, 3.4e38);
    expect(true);
    bias.set(0, 36, std::nan(""));
    expect(false);
  }
}

TEST_P(OwnProducts, TakeTheShapesOfModelsOnAnyThreadCount) {
  struct Case {
    int64_t items, rows, columns, depth;
    Order weight;
  };
  for (const Case& one :
       {Case{1, 1, 520, 530, Order::c}, Case{1, 1, 520, 260, Order::f}, Case{1, 16, 300, 260, Order::f},
        Case{1, 400, 64, 64, Order::c}, Case{3, 24, 128, 130, Order::f}}) {
    if (one.rows > 24 && !product_kernels(DType::f32).rivals_blas) continue;
    const Operand a(DType::f32, one.rows, one.depth, Order::c, one.items);
    const Operand b(DType::f32, one.depth, one.columns, one.weight, one.items);
    const std::vector<double> wanted =
        product_of(a.values(one.items - 1), b.values(one.items - 1), one.depth);
    for (const int threads : {1, 2, 3}) {
      const Operand c(DType::f32, one.rows, one.columns, Order::c, one.items);
      const BlasPlan plan{
          .a = a.matrix, .b = b.matrix, .c = c.matrix, .order = Order::c, .batch = {one.items}};
      const BlasPlan turned = threads == 2 ? plan.transposed() : plan;
      const std::optional<WeightProduct> product = WeightProduct::of(turned);
      ASSERT_TRUE(product && product->try_run(threads)) << one.rows;
      EXPECT_TRUE(c.values(one.items - 1) == wanted) << one.rows << " rows on " << threads;
    }
  }
}

bool try_thin(const Operand& a, const Operand& b, const Operand& c, int threads = 1) {
  SmallProduct product{c.matrix.view.dtype, a.small(), b.small(), c.small(), 1, 1, 0,
                       SmallPart::whole,    false};
  return try_thin_product(product, threads);
}

TEST_P(OwnProducts, AMatrixOfShortLinesTimesAVectorIsExactAndNoticesAnInf) {
  if (gemv_kernels(DType::f32) == nullptr) GTEST_SKIP() << "This target leaves these to BLAS.";
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const int64_t line : {2, 3, 4, 5, 7, 8, 9, 17, 24, 31, 37, 45, 53, 64, 65, 131}) {
      for (const int64_t lines : {2, 9, 11, 50, 555}) {
        for (const Order order : {Order::c, Order::f}) {
          if (line > 64 && lines < 4) continue;
          const int64_t rows = order == Order::c ? lines : line, depth = order == Order::c ? line : lines;
          SCOPED_TRACE(testing::Message()
                       << rows << " x " << depth << " of " << dtype << ", lines of " << line);
          const Operand a(dtype, rows, depth, order, 1, line >= 8 ? lines % 2 : 0);
          const Operand x(dtype, depth, 1, Order::f);
          const Operand y(dtype, rows, 1, Order::f);
          ASSERT_TRUE(try_thin(a, x, y));
          EXPECT_EQ(y.values(), product_of(a.values(), x.values(), depth));
          a.set(rows - 1, depth - 1, HUGE_VAL);
          EXPECT_FALSE(try_thin(a, x, y));
        }
      }
    }
  }
  // A vector would read the gaps between these rows.
  EXPECT_FALSE(try_thin(Operand(DType::f32, 100, 3), Operand(DType::f32, 3, 1, Order::f),
                        Operand(DType::f32, 100, 1, Order::f)));
}

TEST_P(OwnProducts, AProductWithOneLongExtentIsExactAndNoticesAnInf) {
  if (!product_kernels(DType::f32).rivals_blas) GTEST_SKIP() << "This target leaves these to BLAS.";
  for (const auto& [rows, columns, depth] : {std::array<int64_t, 3>{49, 10, 10},
                                             {1537, 3, 3},
                                             {901, 37, 35},
                                             {10, 11, 384},
                                             {37, 34, 385},
                                             {5, 48, 4001}}) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      if (dtype == DType::f64 && depth > longest_serial_sum) continue;
      const bool is_deep = depth > rows;
      const Operand a(dtype, rows, depth, is_deep ? Order::f : Order::c);
      const Operand b(dtype, depth, columns, is_deep || dtype == DType::f32 ? Order::c : Order::f);
      const Operand c(dtype, rows, columns);
      ASSERT_TRUE(try_thin(a, b, c, 2)) << rows;
      EXPECT_TRUE(c.values() == product_of(a.values(), b.values(), depth)) << rows;
      a.set(rows - 1, depth - 1, HUGE_VAL);
      EXPECT_FALSE(try_thin(a, b, c, 2)) << rows;
    }
  }
}

TEST_P(OwnProducts, OneRowHasTheSameBitsOnAnyThreadCount) {
  if (gemv_kernels(DType::f32) == nullptr) GTEST_SKIP() << "This target leaves these to BLAS.";
  for (const auto& [lines, line] :
       {std::array<int64_t, 2>{70'001, 3}, {7'107, 37}, {3, 90'001}, {401, 700}}) {
    for (const Order order : {Order::c, Order::f}) {
      const int64_t depth = order == Order::c ? lines : line, columns = order == Order::c ? line : lines;
      if (depth < 4 && order == Order::c) continue;
      const Operand a(DType::f64, 1, depth);
      const Operand b(DType::f64, depth, columns, order, 1, 0);
      for (int64_t p = 0; p < depth; ++p) a.set(0, p, 1 / (3.0 + static_cast<double>(p % 97)));
      std::vector<double> alone;
      for (const int threads : {1, 2, 3, 4}) {
        const Operand c(DType::f64, 1, columns);
        const BlasPlan plan{.a = a.matrix, .b = b.matrix, .c = c.matrix, .order = Order::c};
        ASSERT_TRUE(WeightProduct::of(plan).value().try_run(threads));
        if (threads == 1) alone = c.values();
        EXPECT_TRUE(c.values() == alone) << depth << " x " << columns << " on " << threads;
      }
      EXPECT_TRUE(std::ranges::equal(alone, product_of(a.values(), b.values(), depth),
                                     [](double x, double y) { return std::abs(x - y) < 1e-10; }));
    }
  }
}

TEST_P(OwnProducts, AnUpdateThatDoesNotFitLeavesCAsItWas) {
  const Operand a(DType::bf16, 2, 9, Order::f);
  const Operand b(DType::bf16, 9, 40);
  const Operand c(DType::bf16, 2, 40, Order::f);
  const BlasPlan plan{.a = a.matrix, .b = b.matrix, .c = c.matrix, .alpha = -1, .beta = 2};
  std::vector<double> wanted = product_of(a.values(), b.values(), 9);
  const std::vector<double> start = c.values();
  for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] = 2 * start[i] - wanted[i];
  ASSERT_TRUE(WeightProduct::of(plan).value().try_run(1));
  EXPECT_EQ(c.values(), wanted);

  c.set(1, 39, 0x1p127);
  wanted.back() = 0x1p127;
  EXPECT_FALSE(WeightProduct::of(plan).value().try_run(1));
  EXPECT_EQ(c.values(), wanted);
}

TEST_P(OwnProducts, LinearAddsItsBiasAndThenActivates) {
  for (const int64_t rows : {1, 3, 16, 23}) {
    const DType dtype = rows == 3 ? DType::f64 : DType::f32;
    const Operand x(dtype, rows, 540);
    const Operand weight(dtype, 540, 500, rows == 16 ? Order::f : Order::c);
    const Operand bias(rows == 3 ? dtype : DType::bf16, 1, 500, Order::f);
    const Operand z(dtype, rows, 500);
    ASSERT_TRUE(try_fused_linear(
        {x.matrix, weight.matrix.transposed(), bias.matrix, {}, z.matrix, Activation::relu}, 2));
    std::vector<double> wanted = product_of(x.values(), weight.values(), 540);
    const std::vector<double> added = bias.values();
    for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] = std::max(wanted[i] + added[i % 500], 0.0);
    EXPECT_TRUE(z.values() == wanted) << rows;
  }
}

/// Returns the block's result by the definition. k is given transposed, and the mask has one row or one for
/// each query.
std::vector<double> attention_of(const AttentionBlock& block, const Operand& q, const Operand& k,
                                 const Operand& v, const std::vector<double>& mask) {
  const int64_t keys = block.k.rows;
  std::vector<double> weights = product_of(q.values(), k.values(), block.q.columns);
  for (int64_t query = 0; query < block.q.rows; ++query) {
    double total = 0;
    for (int64_t key = 0; key < keys; ++key) {
      double& weight = weights[query * keys + key];
      const double entry = mask[(query * keys + key) % mask.size()];
      const double factor = block.mask.view.dtype == DType::boolean ? entry : std::exp(entry);
      total += weight = key < block.first_visible + query ? std::exp(block.scale * weight) * factor : 0;
    }
    for (int64_t key = 0; key < keys && total > 0; ++key) weights[query * keys + key] /= total;
  }
  return product_of(weights, v.values(), keys);
}

TEST_P(OwnProducts, AttentionFollowsItsDefinitionUnderAnyMask) {
  for (const auto& [queries, keys] : {std::array<int64_t, 2>{1, 70}, {23, 19}, {140, 75}}) {
    if (queries > 24 && !product_kernels(DType::f32).rivals_blas) continue;
    for (unsigned choice = 0; choice < 16; ++choice) {
      const bool is_causal = (choice & 1U) != 0, is_bool = (choice & 2U) != 0;
      const bool is_shared = (choice & 4U) != 0, only_pads = (choice & 8U) != 0;
      const Operand q(DType::f32, queries, 33);
      const Operand k(DType::f32, 33, keys, is_bool ? Order::f : Order::c);
      const Operand v(DType::f32, keys, 18, is_causal ? Order::f : Order::c);
      const Operand z(DType::f32, queries, 18, is_shared ? Order::c : Order::f);
      const Operand mask(is_bool ? DType::boolean : DType::f32, is_shared ? 1 : queries, keys);
      for (int64_t i = 0; i < mask.matrix.rows * keys; ++i) {
        const bool is_masked = i % keys >= keys - 5 || (!only_pads && (i % 3 == 1 || i / keys == 20));
        if (is_masked) mask.set(i / keys, i % keys, is_bool ? 0 : -HUGE_VAL);
        if (!is_masked && only_pads) mask.set(i / keys, i % keys, is_bool ? 1 : 0);
      }
      AttentionBlock block{q.matrix,
                           k.matrix.transposed(),
                           v.matrix,
                           mask.matrix,
                           {},
                           {},
                           z.matrix,
                           {},
                           is_causal ? keys - queries + 1 : keys,
                           0.125};
      if (is_shared) block.mask.row_stride = 0;
      ASSERT_TRUE(try_fused_attention(block, 2));
      const std::vector<double> wanted = attention_of(block, q, k, v, mask.values());
      EXPECT_TRUE(
          std::ranges::equal(z.values(), wanted, [](double x, double y) { return std::abs(x - y) < 4e-6; }))
          << queries << " queries, choice " << choice;

      // A NaN or Inf that the last query sees is left to the general steps.
      const Operand& spoilt = !is_bool ? mask : is_causal ? v : k;
      spoilt.set(is_bool ? 0 : mask.matrix.rows - 1, 0, only_pads ? HUGE_VAL : std::nan(""));
      EXPECT_FALSE(try_fused_attention(block, 1)) << queries << " queries, choice " << choice;
    }
  }
}

}  // namespace
}  // namespace opx::cpu
