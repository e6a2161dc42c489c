#pragma once

// These functions follow NumPy's. The ops take any layout, and `out` may overlap x in any way.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "opx/array.hpp"

namespace opx {

struct DiagonalOptions {
  /// The diagonal that is meant lies this many places above the main one, or below it if negative.
  std::int64_t k = 0;
  Array out{};
  OPX_FIELDS(k, out)
};

/// These two copy the lower or the upper triangle of the last two axes, diagonal `k` included, among zeros.
OPX_API Array tril(const Array& x, const DiagonalOptions& options = {}, Site site = Site::here());
OPX_API Array triu(const Array& x, const DiagonalOptions& options = {}, Site site = Site::here());
/// Returns a square matrix with the vector x on diagonal `k`, or a copy of that diagonal of the matrix x.
OPX_API Array diag(const Array& x, const DiagonalOptions& options = {}, Site site = Site::here());
/// Returns the `sum` of diagonal `k` of the last two axes.
OPX_API Array trace(const Array& x, const DiagonalOptions& options = {}, Site site = Site::here());

/// Each comment shows `1 2 3` with two elements added at both ends.
enum class PadMode : std::uint8_t {
  constant,   ///< 0 0 1 2 3 0 0
  edge,       ///< 1 1 1 2 3 3 3
  reflect,    ///< 3 2 1 2 3 2 1
  symmetric,  ///< 2 1 1 2 3 3 2
  wrap,       ///< 2 3 1 2 3 1 2
};

template <>
inline constexpr auto detail::words_of<PadMode> =
    std::array{"constant", "edge", "reflect", "symmetric", "wrap"};

/// How many elements `pad` adds: one number for all sides, `{before, after}` for all axes, or such a pair for
/// each axis, as in `{{0, 0}, {1, 2}}`.
class PadWidths {
 public:
  struct Pair {
    Integer before;
    Integer after;
  };

  template <std::integral T>
  PadWidths(T all) : listed_{all} {}
  PadWidths(std::initializer_list<Integer> widths) : listed_(widths) {}
  PadWidths(std::initializer_list<Pair> pairs) {
    for (const Pair pair : pairs) {
      listed_.push_back(pair.before.value);
      listed_.push_back(pair.after.value);
    }
  }
  /// These two take the pairs one after the other, as `execute` does.
  PadWidths(Dims widths) : listed_(std::move(widths)) {}
  PadWidths(const std::vector<std::int64_t>& widths) : listed_(widths) {}

  [[nodiscard]] const Dims& listed() const { return listed_; }

 private:
  Dims listed_;
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  /// Only `PadMode::constant` uses it.
  Scalar value = 0;
  Array out{};
  OPX_FIELDS(mode, value, out)
};

/// Returns x with elements added before and after it along each axis.
OPX_API Array pad(const Array& x, const PadWidths& widths, const PadOptions& options = {},
                  Site site = Site::here());

struct TileOptions {
  Array out{};
  OPX_FIELDS(out)
};

/// Repeats the whole of x `reps[i]` times along axis i. If x and `reps` differ in rank, the shorter is given
/// leading 1s.
OPX_API Array tile(const Array& x, const Dims& reps, const TileOptions& options = {},
                   Site site = Site::here());

struct RepeatOptions {
  /// By default, x is taken as a vector in row-major order, and the result is a vector.
  std::optional<std::int64_t> axis{};
  Array out{};
  OPX_FIELDS(axis, out)
};

/// Repeats each slice along an axis `repeats` times.
OPX_API Array repeat(const Array& x, std::int64_t repeats, const RepeatOptions& options = {},
                     Site site = Site::here());
/// `repeats` holds an integer for each slice, or one for all. On a GPU this waits, to learn the length.
OPX_API Array repeat(const Array& x, const Array& repeats, const RepeatOptions& options = {},
                     Site site = Site::here());

struct RollOptions {
  /// By default, the elements move in row-major order, and the shape is kept.
  std::optional<std::int64_t> axis{};
  Array out{};
  OPX_FIELDS(axis, out)
};

/// Moves the slices along an axis `shift` places on. Those that pass one end come in at the other.
OPX_API Array roll(const Array& x, std::int64_t shift, const RollOptions& options = {},
                   Site site = Site::here());

struct DifferenceOptions {
  std::int64_t axis = -1;
  Array out{};
  OPX_FIELDS(axis, out)
};

/// Returns each slice along an axis minus the one before it or, for `bool`, whether they differ.
OPX_API Array diff(const Array& x, const DifferenceOptions& options = {}, Site site = Site::here());

// The arrays that the remaining functions give are views, so no element is copied.

/// Returns the shape that all of `shapes` broadcast to.
OPX_API Dims broadcast_shapes(const std::vector<Dims>& shapes, Site site = Site::here());
/// Returns each array, broadcast to their common shape.
OPX_API std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays, Site site = Site::here());

/// With `ij`, vector i runs along axis i. With `xy`, the first two vectors swap their axes.
enum class Indexing : std::uint8_t { xy, ij };

struct MeshgridOptions {
  Indexing indexing = Indexing::xy;
};

/// Returns the coordinates of each point of the grid that the vectors span, as one array for each vector.
OPX_API std::vector<Array> meshgrid(const std::vector<Array>& vectors, const MeshgridOptions& options = {},
                                    Site site = Site::here());

}  // namespace opx
