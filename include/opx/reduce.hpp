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
};

/// The divisor is the number of values less `ddof`.
struct StatisticsOptions {
  Axes axes{};
  bool keep_dims = false;
  std::int64_t ddof = 1;
  std::optional<DType> dtype{};
  Array out{};
};

/// For the reductions that have no choice of dtype.
struct IndexOptions {
  Axes axes{};
  bool keep_dims = false;
  Array out{};
};

// Unsigned integers give `u64`; signed ones and `bool` give `i64`. Only `sum` and `mean` take complex arrays.
OPX_API Array sum(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array prod(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

// NaN propagates. Of nothing, these are a `ShapeError`.
OPX_API Array max(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array min(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

// Integers and `bool` give `f64`. Of nothing, the norms are 0 and the others NaN.
OPX_API Array mean(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array norm1(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array norm2(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array norm_max(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
OPX_API Array var(const Array& x, const StatisticsOptions& options = {}, Site site = Site::here());
OPX_API Array stddev(const Array& x, const StatisticsOptions& options = {}, Site site = Site::here());

// The first NaN, else the first of equal values, counted row-major over the reduced axes.
OPX_API Array argmax(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
OPX_API Array argmin(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// The same, by magnitude.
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
/// The least magnitude, or NaN. Of nothing, it is a `ShapeError`.
OPX_API Array norm_min(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// The sum of squares.
OPX_API Array squared_norm(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// sum(abs(x)^p)^(1/p), for a finite p above 0. It overflows and vanishes where the sum does.
OPX_API Array norm_p(const Array& x, const Scalar& p, const ReduceOptions& options = {},
                     Site site = Site::here());
/// -sum(x * log(x)). It doesn't normalise x, and a 0 makes it NaN, as in ND4J.
OPX_API Array entropy(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// log(entropy(x)).
OPX_API Array log_entropy(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());
/// -sum(x * log2(x)), likewise.
OPX_API Array shannon_entropy(const Array& x, const ReduceOptions& options = {}, Site site = Site::here());

/// log(sum(exp(x))) of floats, with no needless overflow; -Inf of nothing.
OPX_API Array logsumexp(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// How many elements meet the condition.
OPX_API Array count(const Array& x, const Condition& condition, const IndexOptions& options = {},
                    Site site = Site::here());
/// How many aren't 0; a NaN isn't.
OPX_API Array count_nonzero(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
/// How many are 0.
OPX_API Array count_zero(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// Whether some element meets the condition, or, without one, isn't 0. They give `bool`.
OPX_API Array any(const Array& x, const Condition& condition, const IndexOptions& options = {},
                  Site site = Site::here());
OPX_API Array any(const Array& x, const IndexOptions& options = {}, Site site = Site::here());
/// Whether every element does.
OPX_API Array all(const Array& x, const Condition& condition, const IndexOptions& options = {},
                  Site site = Site::here());
OPX_API Array all(const Array& x, const IndexOptions& options = {}, Site site = Site::here());

/// The first position that meets the condition, counted as `argmax` does; -1 if none does.
OPX_API Array first_index(const Array& x, const Condition& condition, const IndexOptions& options = {},
                          Site site = Site::here());
/// The last one.
OPX_API Array last_index(const Array& x, const Condition& condition, const IndexOptions& options = {},
                         Site site = Site::here());

}  // namespace opx
