// A matrix product that sums over the sharded axis gives every rank the whole result.

#include <cmath>

#include "array/elements/dtypes.hpp"
#include "distributed/ops/rows.hpp"
#include "distributed/ops/sums.hpp"
#include "executioner/config/settings.hpp"

namespace opx::mpi {
namespace {

constexpr Mode without_panic(Mode modes) {
  return modes & static_cast<Mode>(~static_cast<std::uint32_t>(Mode::any_panic));
}

template <class T>
const T& given(const ShardedCall& call, const char* name) {
  return *call.attributes.at(name).get_if<T>();
}

bool has_batch_axes(const ShardedCall& call) {
  return call.operands[0].rank() > 2 || call.operands[1].rank() > 2;
}

void require_matrices(const ShardedCall& call) {
  for (const Array& operand : call.operands) {
    if (operand.rank() != 2)
      refuse_call<ShapeError>(call, "across ranks it takes only matrices. Reshape a vector to one.");
  }
}

/// Returns a mask of the lower or upper triangle, with the diagonal.
Array triangle_of(const Array& square, bool lower) {
  const Array places = arange(square.shape()[0], {.dtype = DType::i64, .device = square.device()});
  return lower ? greater_equal(places.reshape({-1, 1}), places) : less_equal(places.reshape({-1, 1}), places);
}

/// One rank's share of a product, which is the same op on its own parts, without `beta`.
struct OwnProduct {
  [[nodiscard]] Array run() const {
    Array product = execute(call.op, operands, attributes, call.site)[0];
    if (is_watching()) synchronize(call.site);
    return product;
  }

  [[nodiscard]] Array downscaled() const {
    const Unobserved unobserved;
    OwnProduct scaled = *this;
    const double factor = downscale_for(operands[0].dtype());
    const Scalar given_alpha = attributes.contains("alpha") ? given<Scalar>(call, "alpha") : 1;
    const auto alpha = full({}, given_alpha, {.dtype = DType::c128}).item<std::complex<double>>();
    // Beside a large alpha, the operands may be too small to be scaled down.
    if (std::abs(alpha) > 1) {
      scaled.attributes["alpha"] = alpha.imag() == 0 ? Scalar(alpha.real() * factor) : Scalar(alpha * factor);
    } else {
      for (Array& operand : scaled.operands) operand = operand * std::sqrt(factor);
    }
    return scaled.run();
  }

  /// The share may overflow where the whole product fits, so only other NaNs and Infs panic here.
  [[nodiscard]] Array checked() const {
    const Mode modes = mode();
    const auto run_in = [&](Mode only) {
      const ExactModeScope scope(only);
      return run();
    };
    if (!is_watching()) return run();
    const Array product = run_in(without_panic(modes));
    return is_all_finite(product) || is_all_finite(downscaled()) ? product : run_in(modes & Mode::any_panic);
  }

  const ShardedCall& call;
  std::vector<Array> operands;
  Attributes attributes;
};

Array sum_of_products(const ShardedCall& call, const Rows& rows, const std::vector<Array>& parts) {
  const bool is_syrk = call.sharding == Sharding::syrk;
  const DType dtype = parts[0].dtype();
  const Scalar beta = call.attributes.contains("beta") ? given<Scalar>(call, "beta") : 0;
  bool reads_out = false;
  OwnProduct own{call, parts, call.attributes};
  own.attributes.erase("beta");
  const auto partial = [&](Offer& offer) {
    offer.topic = topic_of(call, rows);
    {
      const Unobserved unobserved;
      reads_out = full({}, beta, {.dtype = dtypes::inexact.has(dtype) ? dtype : DType::f64}).item<bool>();
      // Only gemm and gemv take 16-bit floats, and they must see a mixture to refuse it.
      const bool widens =
          (call.sharding == Sharding::gemm || call.sharding == Sharding::gemv) && parts[1].dtype() == dtype;
      for (Array& operand : own.operands) operand = widens ? widened(operand) : operand;
    }
    if (reads_out && !call.out.has_value())
      refuse_call<ConfigError>(call, "beta isn't 0, so it needs an out.");
    const PartScope scope(rows.first(), rows.count());
    Array product = own.checked();
    check_plain_out(call, dtype, product.shape());
    return product;
  };
  // Either the product or beta * out may overflow where their sum fits.
  const auto plus_old = [&](const Array& product) {
    const Array old = widened(call.out);
    Array total = product + multiply(old, beta);
    const bool product_fits = is_all_finite(product);
    if (product_fits && is_all_finite(total)) return total;
    const auto again = [&](Offer& offer) {
      offer.topic = topic_of(call, rows);
      return own.downscaled();
    };
    const auto as_it_is = [](const Array& sum, const Collective& /*collective*/) { return sum; };
    const double factor = downscale_for(product.dtype());
    const Array small = product_fits
                            ? product * factor
                            : sum_across(*rows.group, std::string(call.op), call.site, {again}, as_it_is);
    return with_overflows_mended(total, small + multiply(old * factor, beta));
  };
  const auto finish = [&](const Array& sum, const Collective& collective) {
    Array result = sum;
    Array checked;
    {
      const Unobserved unobserved;
      // The library may have added the two triangles up in different orders.
      if (is_syrk) result = where(triangle_of(sum, true), sum, sum.transpose());
      if (reads_out) result = plus_old(result);
      checked = result = result.astype(dtype);
      if (call.out.has_value() && is_syrk) {
        const Array written = triangle_of(sum, given<std::string>(call, "uplo") == "lower");
        checked = where(written, result, 0);
        result = where(written, result, call.out);
      }
      if (call.out.has_value()) call.out.assign(std::exchange(result, call.out), call.site);
    }
    collective.check_merged(checked);
    return result;
  };
  return sum_across(*rows.group, std::string(call.op), call.site, {partial, [&] { return own.downscaled(); }},
                    finish);
}

/// Runs a product that sums over one axis of each operand. Each is sharded along that axis, or plain.
Array sum_along(const ShardedCall& call, std::array<std::size_t, 2> axes) {
  const Shard& model = first_shard_of(call);
  std::vector<Array> parts;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Shard* const shard = shard_of(call.operands[i]);
    if (shard != nullptr && shard->axis != axes[i])
      refuse_call<ShapeError>(call,
                              "a rank would need other ranks' rows. Sum over the sharded axis, as in "
                              "gemm(x.transpose(), y), or gather one operand.");
    if (shard != nullptr) check_same_rows(call, model, *shard);
    parts.push_back(shard != nullptr ? shard->part : rows_of(model).own(call.operands[i], axes[i]));
  }
  return sum_of_products(call, rows_of(model), parts);
}

}  // namespace

Array run_gemm(const ShardedCall& call) {
  if (has_batch_axes(call)) return run_by_item(call);
  require_matrices(call);
  const Array& a = call.operands[0];
  const Array& b = call.operands[1];
  if (a.shape()[1] != b.shape()[0])
    refuse_call<ShapeError>(call, "a must have as many columns as b has rows.");
  const Shard* const left = shard_of(a);
  const Shard* const right = shard_of(b);
  if (left != nullptr && left->axis == 0 && right == nullptr)
    return run_on_parts(call, {left->part, b}, *left, 1);
  if (right != nullptr && right->axis == 1 && left == nullptr)
    return run_on_parts(call, {a, right->part}, *right, 0);
  return sum_along(call, {1, 0});
}

Array run_gemv(const ShardedCall& call) {
  const Array& a = call.operands[0];
  const Array& x = call.operands[1];
  const std::size_t summed = given<bool>(call, "trans") ? 0 : 1;
  if (a.rank() != 2 || x.shape() != Dims{a.shape()[summed]})
    refuse_call<ShapeError>(call, "a must be a matrix, and x a vector as long as the axis that is summed.");
  const Shard* const matrix = shard_of(a);
  if (matrix == nullptr || matrix->axis == summed) return sum_along(call, {summed, 0});
  if (is_sharded(x))
    refuse_call<ShapeError>(call, "a rank would need other ranks' rows of x. Set trans, or gather x.");
  return run_on_parts(call, {matrix->part, x}, *matrix, 0);
}

Array run_dot(const ShardedCall& call) {
  if (call.operands[0].rank() != 1 || call.operands[0].shape() != call.operands[1].shape())
    refuse_call<ShapeError>(call, "it takes two vectors of one length.");
  return sum_along(call, {0, 0});
}

Array run_syrk(const ShardedCall& call) {
  require_matrices(call);
  const Shard* const shard = shard_of(call.operands[0]);
  if (shard == nullptr || shard->axis != (given<bool>(call, "trans") ? 0 : 1))
    refuse_call<ShapeError>(call,
                            "it must sum over a's sharded axis, into a plain result. For rows, set trans.");
  return sum_of_products(call, rows_of(*shard), {shard->part});
}

Array run_trsm(const ShardedCall& call) {
  if (has_batch_axes(call)) return run_by_item(call);
  require_matrices(call);
  const Shard* const shard = shard_of(call.operands[1]);
  const std::size_t free_axis = given<std::string>(call, "side") == "left" ? 1 : 0;
  if (is_sharded(call.operands[0]) || shard == nullptr || shard->axis != free_axis)
    refuse_call<ShapeError>(
        call, "each rank must have all of a, and whole right-hand sides. Transpose b, or change the side.");
  return run_on_parts(call, {call.operands[0], shard->part}, *shard, 1 - free_axis);
}

}  // namespace opx::mpi
