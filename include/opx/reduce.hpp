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

/// For the reductions that always give `i64`.
struct IndexOptions {
  Axes axes{};
  bool keep_dims = false;
  Array out{};
};

// Unsigned integers give `u64`; signed ones and `bool` give `i64`.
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

/// How many elements meet the condition.
OPX_API Array count(const Array& x, const Condition& condition, const IndexOptions& options = {},
                    Site site = Site::here());

}  // namespace opx
