#pragma once

#include <cstdint>
#include <optional>

#include "opx/array.hpp"
#include "opx/condition.hpp"

namespace opx {

/// `keep_dims` leaves each reduced axis in the result, with extent 1. `dtype` asks for a wider result: one
/// that holds every value of the input's dtype, or `f32` or `f64` for integers.
struct ReduceOptions {
  Axes axes{};
  bool keep_dims = false;
  std::optional<DType> dtype{};
  Array out{};
  OPX_FIELDS(axes, keep_dims, dtype, out)
};

/// The divisor is the number of values less `ddof`.
struct StatisticsOptions {
  Axes axes{};
  bool keep_dims = false;
  std::int64_t ddof = 1;
  std::optional<DType> dtype{};
  Array out{};
  OPX_FIELDS(axes, keep_dims, ddof, dtype, out)
};

/// The options of the reductions that have no choice of dtype.
struct IndexOptions {
  Axes axes{};
  bool keep_dims = false;
  Array out{};
  OPX_FIELDS(axes, keep_dims, out)
};

// Unsigned integers give `u64`; signed ones and `bool` give `i64`. Only `sum` and `mean` take complex arrays.
OPX_API Array sum(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array prod(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

// NaN propagates. With no elements, these throw a `ShapeError`.
OPX_API Array max(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array min(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

// Integers and `bool` give `f64`. With no elements, the norms are 0 and the others NaN. For equal values, the
// mean is exactly that value and the variance exactly 0.
OPX_API Array mean(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array norm1(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array norm2(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array norm_max(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array var(const Array& x, const StatisticsOptions& options = {}, Site site = Site::here());
OPX_API Array stddev(const Array& x, const StatisticsOptions& options = {}, Site site = Site::here());

// These return the position of the first NaN, else of the first extreme, row-major over the reduced axes.
OPX_API Array argmax(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
OPX_API Array argmin(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// These two act as `argmax` and `argmin`, but compare magnitudes.
OPX_API Array argamax(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
OPX_API Array argamin(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// The sum of magnitudes, in the dtype that `sum` gives.
OPX_API Array asum(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// The sum of what isn't NaN, in the dtype that `sum` gives.
OPX_API Array nansum(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

// Integers and `bool` give `f64`.

/// The mean of what isn't NaN; NaN if all are.
OPX_API Array nanmean(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// The mean magnitude.
OPX_API Array amean(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// The least magnitude, or NaN. With no elements, it throws a `ShapeError`.
OPX_API Array norm_min(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// The sum of squares.
OPX_API Array squared_norm(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// sum(abs(x)^p)^(1/p), for a finite p above 0.
OPX_API Array norm_p(const Array& x, const Scalar& p, const ReduceOptions& options = {},
                     Site site = Site::here());
/// -sum(x * log(x)). It doesn't normalise x. A 0 adds nothing, and a negative value makes it NaN.
OPX_API Array entropy(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// log(entropy(x)).
OPX_API Array log_entropy(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// -sum(x * log2(x)), with the rules of `entropy`.
OPX_API Array shannon_entropy(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

/// log(sum(exp(x))) of floats, with no needless overflow. With no elements, it is -Inf.
OPX_API Array logsumexp(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// Counts the elements that meet the condition.
OPX_API Array count(const Array& x, const Condition& condition, const IndexOptions& options = {},
                    Site site = Site::here());
/// Counts the elements that aren't 0, including NaNs.
OPX_API Array count_nonzero(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
/// Counts the elements that are 0.
OPX_API Array count_zero(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// Whether some element meets the condition, or, without one, isn't 0. They give `bool`.
OPX_API Array any(const Array& x, const Condition& condition, const IndexOptions& options = {},
                  Site site = Site::here());
OPX_API Array any(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
/// Whether every element meets the condition, or, without one, isn't 0.
OPX_API Array all(const Array& x, const Condition& condition, const IndexOptions& options = {},
                  Site site = Site::here());
OPX_API Array all(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// The first position that meets the condition, counted as `argmax` does; -1 if none does.
OPX_API Array first_index(const Array& x, const Condition& condition, const IndexOptions& options = {},
                          Site site = Site::here());
/// The last position that meets the condition; -1 if none does.
OPX_API Array last_index(const Array& x, const Condition& condition, const IndexOptions& options = {},
                         Site site = Site::here());

}  // namespace opx
