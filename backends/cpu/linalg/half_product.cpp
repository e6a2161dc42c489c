#include "backends/cpu/linalg/half_product.hpp"

#include <algorithm>
#include <atomic>
#include <memory>

#include "backends/cpu/linalg/blas_check.hpp"
#include "backends/cpu/linalg/half_product_kernels.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// With more rows than this, BLAS makes up for the time that it takes to widen and pack a panel.
constexpr std::int64_t most_rows_in_registers = 24;
/// A widened panel of this many elements fits L2.
constexpr std::int64_t widened_panel_elements = std::int64_t{1} << 16U;
/// Memory is slow to give shorter runs of a stored row.
constexpr std::int64_t shortest_half_run = 512;

/// Returns the same work with the larger 16-bit operand as b.
BlasPlan with_weights_in_b(const BlasPlan& plan) {
  const bool turns = dtypes::halves.has(plan.a.view.dtype) &&
                     (!dtypes::halves.has(plan.b.view.dtype) || plan.c.rows > plan.c.columns);
  return turns ? plan.transposed() : plan;
}

Matrix columns_of(Matrix matrix, std::int64_t first, std::int64_t count) {
  matrix.view.offset += first * matrix.column_stride;
  matrix.columns = count;
  return matrix;
}

Order stored_order(const Matrix& matrix) { return matrix.column_major() ? Order::f : Order::c; }

/// Copies between two matrices of one shape, and converts. One of them lies in `order`.
void copy_matrix(const Matrix& from, const Matrix& to, Order order) {
  const Matrix source = order == Order::c ? from : from.transposed();
  const Matrix target = order == Order::c ? to : to.transposed();
  if (source.rows == 0 || source.columns == 0) return;
  const DType from_dtype = source.view.dtype;
  const DType to_dtype = target.view.dtype;
  if (from_dtype != to_dtype && source.column_stride == 1 && target.column_stride == 1) {
    const MapKernel cast = cast_kernel(from_dtype, to_dtype);
    for (std::int64_t row = 0; row < source.rows; ++row)
      cast({.x = element_at(source, row, 0), .z = element_at(target, row, 0), .count = source.columns});
    return;
  }
  constexpr std::int64_t piece = 4096;
  TiledOperand reader(source.view, {0, source.column_stride}, DType::f32, Scratch::x_tile);
  const TiledOperand writer(target.view, {0, target.column_stride}, DType::f32, Scratch::z_tile);
  for (std::int64_t row = 0; row < source.rows; ++row) {
    for (std::int64_t left = 0; left < source.columns; left += piece) {
      const TileShape shape{1, std::min(piece, source.columns - left)};
      static_cast<void>(
          writer.commit(reader.read(row * source.row_stride + left * source.column_stride, shape),
                        row * target.row_stride + left * target.column_stride, shape));
    }
  }
}

/// An f32 matrix that stands in for another, or for some of its columns at a time.
class Widened {
 public:
  /// It has memory of its own only if `copies`.
  Widened(const Matrix& model, Order order, bool copies) : order_(order) {
    if (copies)
      memory_ = allocate_host_buffer(static_cast<std::size_t>(model.rows * model.columns) * sizeof(float));
  }

  /// `given` is no larger than the model. The result holds its values only if `fills`.
  [[nodiscard]] Matrix of(const Matrix& given, bool fills = true) const {
    if (!memory_) return given;
    const bool by_rows = order_ == Order::c;
    const Matrix wide{{memory_.get(), 0, DType::f32},
                      given.rows,
                      given.columns,
                      by_rows ? given.columns : 1,
                      by_rows ? 1 : given.rows};
    if (fills) copy_matrix(given, wide, order_);
    return wide;
  }
  void write_back(const Matrix& given) const {
    if (memory_) copy_matrix(of(given, false), given, order_);
  }

 private:
  Order order_;
  std::shared_ptr<Buffer> memory_;
};

bool is_f32_matrix(const Matrix& matrix) { return matrix.view.dtype == DType::f32; }

/// a and c are f32, with contiguous rows. Returns the range flags that the threads raised.
RangeFlags multiply_in_registers(HalfProductKernel kernel, const Matrix& a, const Matrix& b, const Matrix& c,
                                 int threads) {
  // A thread's share starts at a multiple of any vector's length, so the bits don't depend on the threads.
  constexpr std::int64_t unit = 64;
  // The sums of this many elements of c stay in L1.
  const std::int64_t step = std::max(round_up(6144 / c.rows, unit), shortest_half_run);
  std::atomic<RangeFlags> flags{0};
  const Team team(Team::worth(c.rows * c.columns * a.columns / 2, threads));
  team.for_each_range(divide_up(c.columns, unit), [&](std::int64_t begin, std::int64_t end) {
    take_range_flags();
    const std::int64_t last = std::min(end * unit, c.columns);
    for (std::int64_t left = begin * unit; left < last; left += step) {
      kernel({data_of<float>(a), a.row_stride, element_at(b, 0, left),
              b.column_major() ? b.column_stride : b.row_stride, data_of<float>(c) + left, c.row_stride,
              c.rows, std::min(step, last - left), a.columns});
    }
    flags |= take_range_flags();
  });
  return flags;
}

}  // namespace

bool has_few_rows(const BlasPlan& plan) {
  return plan.has_halves() && plan.batch.items == 1 && !plan.only_scales() &&
         with_weights_in_b(plan).c.rows <= most_rows_in_registers;
}

bool try_few_rows(const BlasPlan& plan, int threads) {
  const BlasPlan turned = with_weights_in_b(plan);
  const HalfProductKernel kernel = half_product_kernel(turned.b.view.dtype, turned.b.column_major());
  if (kernel == nullptr) return false;
  const bool is_plain = plan.alpha == 1.0 && plan.beta == 0.0;
  const Widened a(turned.a, Order::c, !is_f32_matrix(turned.a) || turned.a.column_stride != 1);
  const Widened c(turned.c, Order::c, !is_f32_matrix(turned.c) || turned.c.column_stride != 1 || !is_plain);
  const Matrix sums = c.of(turned.c, false);
  const RangeFlags flags = multiply_in_registers(kernel, a.of(turned.a), turned.b, sums, threads);
  // Only alpha can magnify what a sum has lost by underflow.
  if ((flags & FE_OVERFLOW) != 0 || (flags != 0 && std::abs(plan.alpha) > 1)) return false;
  if (!is_plain) {
    const Widened start(turned.c, Order::c, plan.beta != 0.0);
    const float* const old = plan.beta != 0.0 ? data_of<float>(start.of(turned.c)) : nullptr;
    float* const values = data_of<float>(sums);
    for (std::int64_t i = 0; i < sums.rows * sums.columns; ++i)
      values[i] = static_cast<float>(plan.alpha.real() * values[i] +
                                     (old != nullptr ? plan.beta.real() * old[i] : -0.0));
  }
  c.write_back(turned.c);
  return true;
}

void multiply_in_panels(const BlasPlan& plan, const std::function<void(const BlasPlan&)>& multiply) {
  const BlasPlan turned = with_weights_in_b(plan);
  const std::int64_t columns = turned.c.columns;
  // BLAS packs a again for each panel, so many rows of it call for a wider panel.
  constexpr std::int64_t unit = 64;
  const std::int64_t wanted = std::max({widened_panel_elements / std::max<std::int64_t>(turned.b.rows, 1),
                                        std::min<std::int64_t>(2 * turned.c.rows, 1024),
                                        turned.b.column_major() ? unit : shortest_half_run});
  const std::int64_t step = divide_up(columns, divide_up(columns, round_up(wanted, unit)));
  const Widened a(turned.a, stored_order(turned.a), !is_f32_matrix(turned.a));
  const Widened b(columns_of(turned.b, 0, step), stored_order(turned.b), true);
  const Widened c(columns_of(turned.c, 0, step), turned.order, !is_f32_matrix(turned.c));
  BlasPlan panel = turned;
  panel.a = a.of(turned.a);
  panel.start = {};
  for (std::int64_t left = 0; left < columns; left += step) {
    const Matrix target = columns_of(turned.c, left, std::min(step, columns - left));
    panel.b = b.of(columns_of(turned.b, left, target.columns));
    panel.c = c.of(target, plan.beta != 0.0);
    multiply(panel);
    c.write_back(target);
  }
}

}  // namespace opx::cpu
