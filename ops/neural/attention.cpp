// `attention` takes the queries a block at a time, so it holds only one block's scores. A block takes four
// steps: the product with k, the softmax, the product with v, and a checked pass that writes the result. The
// CPU first tries to fuse them.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "backends/cpu/neural/fused_layers.hpp"
#include "backends/plans/layers.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/movement.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/indexing/steps.hpp"
#include "ops/neural/gemm_record.hpp"
#include "ops/neural/layer_checks.hpp"
#include "ops/neural/layer_products.hpp"
#include "support/arithmetic.hpp"

namespace opx {
namespace layers {
namespace {

constexpr std::array attention_rows{
    Op{.name = "attention",
       .op_class = OpClass::neural,
       .dtypes = dtypes::floats,
       .operands = {"q", "k", "v"},
       .takes_mixed_orders = true,
       .needs_linalg_libraries = true,
       .by_name = calling<attention>,
       .summary = "softmax(scale * q * k^T + mask) * v, over leading axes that broadcast",
       .sharding = Sharding::by_item,
       .items = {.option = "mask"}},
};

const OpFamily attention_family(attention_rows);

/// The mask follows q, k and v among the operands of a panic's message.
constexpr std::size_t mask_slot = 3;

Dims leading_axes(const Array& array) {
  Dims axes;
  for (std::size_t axis = 0; axis + 2 < array.shape().size(); ++axis) axes.push_back(array.shape()[axis]);
  return axes;
}

/// `scores` is the shape that the mask must broadcast to.
void check_attention_mask(Execution& execution, const Array& mask, const Dims& scores) {
  if (!mask.has_value()) return;
  const Call& call = execution.call();
  if (mask.dtype() != DType::boolean && mask.dtype() != execution.dtype()) {
    call.refuse<DTypeError>(
        "mask is {}, but must be bool or {}, and opx doesn't promote.\nConvert it with astype({}) if it "
        "marks the "
        "keys that take part, or with astype({}) if it is to be added to the scores.",
        to_string(mask.dtype()), to_string(execution.dtype()), enumerator_of(DType::boolean),
        enumerator_of(execution.dtype()));
  }
  execution.admit_option(mask_slot, mask, mask.dtype(), "mask");
  if (broadcast_shapes(mask.shape(), scores) == scores) return;
  call.refuse<ShapeError>(
      "mask is {}, which doesn't broadcast to the scores' {}. Counted from the last axis, its extents must "
      "be "
      "equal to those or 1; reshape can add axes.",
      to_string(mask.shape()), to_string(scores));
}

/// Returns nothing unless q has several heads for each of k's.
std::string grouped_heads_advice(const Dims& q, const Dims& k) {
  if (q.size() < 3 || k.size() < 3 || k[-3] < 2 || q[-3] <= k[-3] || q[-3] % k[-3] != 0) return "";
  return fmt::format(
      "\nFor grouped heads, pass q.reshape({{{}}}), k.expand_dims(-3) and v.expand_dims(-3), and reshape the "
      "result back.",
      fmt::join(spliced(q, q.size() - 3, 1, {k[-3], q[-3] / k[-3]}), ", "));
}

/// Returns the result's shape.
Dims check_attention(Execution& execution, const Array& q, const Array& k, const Array& v,
                     const Array& mask) {
  const Call& call = execution.call();
  if (std::min({q.rank(), k.rank(), v.rank()}) < 2) {
    call.refuse<ShapeError>(
        "q, k and v have ranks {}, {} and {}, but must be [..., queries, d], [..., keys, d] and [..., keys, "
        "dv]. "
        "Add axes with reshape.",
        q.rank(), k.rank(), v.rank());
  }
  if (q.shape()[-1] != k.shape()[-1]) {
    call.refuse<ShapeError>(
        "q's last axis has {} elements, but k's has {}. They must be equal: pass k untransposed.",
        q.shape()[-1], k.shape()[-1]);
  }
  if (k.shape()[-2] != v.shape()[-2])
    call.refuse<ShapeError>("k has {} rows, but v has {}. Give both a row for each key.", k.shape()[-2],
                            v.shape()[-2]);
  std::optional<Dims> shape = broadcast_shapes(leading_axes(q), leading_axes(k));
  if (shape) shape = broadcast_shapes(*shape, leading_axes(v));
  if (!shape) {
    call.refuse<ShapeError>(
        "the leading axes {}, {} and {} don't broadcast. Counted from the last, extents must be equal or "
        "1.{}",
        to_string(leading_axes(q)), to_string(leading_axes(k)), to_string(leading_axes(v)),
        grouped_heads_advice(q.shape(), k.shape()));
  }
  const std::int64_t padded_keys = round_up(k.shape()[-2], AttentionBlock::score_padding);
  require_blas_extent(call, std::max({q.shape()[-1], v.shape()[-1], padded_keys}), "its product");
  shape->push_back(q.shape()[-2]);
  shape->push_back(k.shape()[-2]);
  check_attention_mask(execution, mask, *shape);
  (*shape)[-1] = v.shape()[-1];
  if (const auto problem = shape_problem(*shape)) call.refuse<ShapeError>("{}", *problem);
  return *std::move(shape);
}

/// Returns the scale, rounded to the compute dtype.
double checked_scale(const Execution& execution, const std::optional<Scalar>& given, std::int64_t depth) {
  const DType compute = compute_dtype(execution.dtype());
  const Scalar scale = given.value_or(1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(depth, 1))));
  const Constant held = execution.call().constant(scale, compute, "scale");
  const double value = compute == DType::f64 ? held.as<double>() : held.as<float>();
  if (std::isfinite(value)) return value;
  execution.call().refuse<ConfigError>("scale is {}. Pass a number that is finite in {}.", to_string(scale),
                                       to_string(compute));
}

/// One run of attention, on resident arrays. z isn't empty, and there is at least one key.
class AttentionRun {
 public:
  /// These are q, k, v, the mask and the result. The first three have a dtype and layout that BLAS takes.
  using Arrays = std::array<Array, 5>;

  AttentionRun(Execution& execution, Arrays arrays, bool causal, double scale)
      : execution_(execution), arrays_(std::move(arrays)), causal_(causal) {
    const std::size_t rank = arrays_.back().shape().size();
    for (std::size_t place = 0; place < arrays_.size(); ++place) {
      if (!arrays_[place].has_value()) continue;
      whole_.*matrices[place] = matrices[place] == &AttentionBlock::mask ? mask_matrix(arrays_[place], rank)
                                                                         : matrix_of(arrays_[place]);
    }
    whole_.scale = scale;
    find_batch_axes();
  }

  void run() {
    const BatchAxis& inner = axes_.front();
    std::int64_t items = 1;
    for (const BatchAxis& axis : axes_) items *= axis.extent;
    for (std::int64_t done = 0; done < items;) {
      const std::int64_t rest = inner.extent - done % inner.extent;
      if (rest == inner.extent && try_fused(items_from(done, rest))) {
        done += rest;
        continue;
      }
      if (!scores_.has_value()) choose_block();
      const AttentionBlock some = items_from(done, std::min(block_items_, rest));
      for (std::int64_t first = 0; first < some.z.rows; first += block_rows_)
        run_block(queries_from(some, first, std::min(block_rows_, some.z.rows - first)));
      done += some.batch.items;
    }
  }

 private:
  static constexpr std::array matrices{&AttentionBlock::q, &AttentionBlock::k, &AttentionBlock::v,
                                       &AttentionBlock::mask, &AttentionBlock::z};

  struct BatchAxis {
    std::int64_t extent = 1;
    /// The arrays' strides, and then that of the result's row-major index.
    std::array<std::int64_t, matrices.size() + 1> strides{};
  };

  static Matrix mask_matrix(const Array& mask, std::size_t rank) {
    Matrix matrix;
    point_at(matrix.view, state_of(mask));
    matrix.row_stride = broadcast_stride(layout_of(mask), rank - 2, rank);
    matrix.column_stride = broadcast_stride(layout_of(mask), rank - 1, rank);
    return matrix;
  }

  /// BLAS takes one batch axis at a time, so the longest comes first, after contiguous axes are merged.
  void find_batch_axes() {
    const Dims& shape = arrays_.back().shape();
    std::int64_t index_stride = shape[-2] * shape[-1];
    for (std::size_t axis = shape.size() - 2; axis-- > 0;) {
      if (shape[axis] == 1) continue;
      BatchAxis next{shape[axis]};
      for (std::size_t place = 0; place < arrays_.size(); ++place) {
        if (arrays_[place].has_value())
          next.strides[place] = broadcast_stride(layout_of(arrays_[place]), axis, shape.size());
      }
      next.strides.back() = index_stride;
      index_stride *= shape[axis];
      const auto continues = [&](std::int64_t inner, std::int64_t outer) {
        return outer == inner * axes_.back().extent;
      };
      if (!axes_.empty() && std::ranges::equal(axes_.back().strides, next.strides, continues)) {
        axes_.back().extent *= next.extent;
      } else {
        axes_.push_back(next);
      }
    }
    if (axes_.empty()) axes_.emplace_back();
    std::iter_swap(axes_.begin(), std::ranges::max_element(axes_, {}, &BatchAxis::extent));
  }

  /// On the CPU, a block's scores stay in the threads' caches. A GPU needs larger blocks to keep busy.
  void choose_block() {
    const bool on_cpu = is_cpu(execution_.device());
    const std::int64_t budget = on_cpu ? std::int64_t{threads()} << 17U : std::int64_t{1} << 24U;
    // BLAS packs k and v once for each block, and a causal block computes some scores in vain.
    const std::int64_t most_rows = on_cpu ? 128 : 256;
    const std::int64_t pitch = round_up(whole_.k.rows, AttentionBlock::score_padding);
    const std::int64_t row_elements = pitch + whole_.z.columns;
    constexpr std::int64_t most_elements = std::int64_t{1} << 26U;
    block_rows_ =
        std::min(whole_.z.rows, std::clamp<std::int64_t>(most_elements / row_elements, 1, most_rows));
    block_items_ = std::clamp<std::int64_t>(budget / (block_rows_ * row_elements), 1, axes_.front().extent);
    const DType compute = whole_.q.view.dtype;
    scores_ = execution_.temporary(compute, {block_items_, block_rows_, pitch}, Order::c);
    sums_ = execution_.temporary(compute, {block_items_, block_rows_, whole_.z.columns}, Order::c);
    point_at(whole_.scores.view, state_of(scores_));
    point_at(whole_.sums.view, state_of(sums_));
  }

  /// Returns all the queries of `count` items along the first batch axis.
  [[nodiscard]] AttentionBlock items_from(std::int64_t first, std::int64_t count) const {
    AttentionBlock block = whole_;
    block.batch = {count, 0, axes_.front().strides.back()};
    for (const BatchAxis& axis : axes_) {
      const std::int64_t position = first % axis.extent;
      first /= axis.extent;
      for (std::size_t place = 0; place < matrices.size(); ++place) {
        (block.*matrices[place]).view.offset += position * axis.strides[place];
        (block.*matrices[place]).item_stride = axes_.front().strides[place];
      }
      block.batch.first_index += position * axis.strides.back();
    }
    return block;
  }

  [[nodiscard]] AttentionBlock queries_from(AttentionBlock block, std::int64_t first,
                                            std::int64_t count) const {
    block.first_visible = causal_ ? block.k.rows - block.z.rows + first + 1 : block.k.rows;
    const std::int64_t keys = std::max<std::int64_t>(block.visible(count - 1), 1);
    block.k.rows = block.v.rows = block.mask.columns = keys;
    for (Matrix* const matrix : {&block.q, &block.mask, &block.z}) {
      matrix->view.offset += first * matrix->row_stride;
      matrix->rows = count;
    }
    block.batch.first_index += first * block.z.columns;
    const std::int64_t pitch = round_up(keys, AttentionBlock::score_padding);
    block.scores = {block.scores.view, count, keys, pitch, 1, count * pitch};
    block.sums = {block.sums.view, count, block.z.columns, block.z.columns, 1, count * block.z.columns};
    return block;
  }

  [[nodiscard]] bool try_fused(const AttentionBlock& items) const {
    return is_cpu(execution_.device()) &&
           cpu::try_fused_attention(queries_from(items, 0, items.z.rows), threads());
  }

  void run_block(const AttentionBlock& block) const {
    multiply_unchecked(execution_, {.a = block.q,
                                    .b = block.k.transposed(),
                                    .c = block.scores,
                                    .order = Order::c,
                                    .alpha = block.scale,
                                    .batch = block.batch});
    execution_.run_unchecked(KeyWeightsPlan{block});
    multiply_unchecked(
        execution_,
        {.a = block.scores, .b = block.v, .c = block.sums, .order = Order::c, .batch = block.batch});
    execution_.run(AttentionResultPlan{block});
  }

  Execution& execution_;
  Arrays arrays_;
  bool causal_;
  /// The first item of the batch, with all its queries.
  AttentionBlock whole_;
  std::vector<BatchAxis> axes_;
  std::int64_t block_rows_ = 1;
  std::int64_t block_items_ = 1;
  Array scores_;
  Array sums_;
};

void run_attention(Execution& execution, const AttentionOptions& options, double scale, const Array& z) {
  const auto operand = [&](std::size_t place) {
    return for_blas(execution, execution.resident(*execution.call().inputs[place].array),
                    compute_dtype(z.dtype()));
  };
  const Array q = operand(0);
  const Array k = operand(1);
  const Array v = operand(2);
  const Array mask = resident_option(execution, options.mask);
  write_clear(execution, z, overlaps_any(z, {&q, &k, &v, &mask}), [&](const Array& target) {
    AttentionRun(execution, {q, k, v, mask, target}, options.causal, scale).run();
  });
}

/// Returns the share of all scores whose key the query sees.
double causal_share(std::int64_t queries, std::int64_t keys) {
  const auto seeing = static_cast<double>(std::min(queries, keys));
  const auto all_keys = static_cast<double>(keys);
  return seeing * (2 * all_keys - seeing + 1) / (2 * static_cast<double>(queries) * all_keys);
}

}  // namespace
}  // namespace layers

Array attention(const Array& q, const Array& k, const Array& v, const AttentionOptions& options, Site site) {
  profiler::BlasCall record;  // The profile reads it after the body has returned.
  return dispatch(
      {&row(layers::attention_rows, "attention"), site, {q, k, v}}, options, [&](Execution& execution) {
        const Dims shape = layers::check_attention(execution, q, k, v, options.mask);
        const double scale = layers::checked_scale(execution, options.scale, q.shape()[-1]);
        const Array& z = execution.prepare(execution.dtype(), shape);
        if (z.size() == 0 || v.size() == 0) return fill_unchecked(execution, z, 0);
        layers::run_attention(execution, options, scale, z);
        // The two products have the flops of one whose inner extent is d + dv.
        record = layers::gemm_record(execution, z, compute_dtype(z.dtype()),
                                     {shape[-2], k.shape()[-2], k.shape()[-1] + shape[-1]},
                                     z.size() / (shape[-2] * shape[-1]));
        if (options.causal)
          record.flops = std::round(record.flops * layers::causal_share(shape[-2], k.shape()[-2]));
        execution.note_blas(record);
      });
}

}  // namespace opx
