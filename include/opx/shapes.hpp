#pragma once

/// @file
/// Ops that build an array from another by triangles, diagonals, padding, repeats, shifts and differences,
/// and functions that broadcast.
///
/// They follow NumPy's. The ops take every dtype of numbers, and `out` may overlap x in any way.
///
/// Only `trace` and `diff` can panic. An infinity that the program passed as a number, as for a mask, still
/// counts as intended after any of the others. So does an infinite `value` of `pad`.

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

/// The options of `tril`, `triu`, `diag` and `trace`.
struct DiagonalOptions {
  /// The diagonal that is meant lies this many places above the main one, or below it if negative.
  std::int64_t k = 0;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(k, out)
};

/// Returns a copy of x with zeros above diagonal `k` of the last two axes.
OPX_API Array tril(const Array& x, const DiagonalOptions& options = {}, Site site = Site::here());
/// Returns a copy of x with zeros below diagonal `k` of the last two axes.
OPX_API Array triu(const Array& x, const DiagonalOptions& options = {}, Site site = Site::here());
/// Returns a square matrix with the vector x on diagonal `k`, or a copy of that diagonal of the matrix x.
OPX_API Array diag(const Array& x, const DiagonalOptions& options = {}, Site site = Site::here());
/// Returns the `sum` of diagonal `k` of the last two axes. NumPy's `trace` uses the first two.
OPX_API Array trace(const Array& x, const DiagonalOptions& options = {}, Site site = Site::here());

/// What `pad` adds. Each value's comment shows `1 2 3` with two elements added at both ends.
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

/// The number of elements that `pad` adds: one number for all sides, `{before, after}` for all axes, or such
/// a pair for each axis, as in `{{0, 0}, {1, 2}}`.
class PadWidths {
 public:
  /// The widths at the two ends of one axis.
  struct Pair {
    /// The number of elements added before the first.
    Integer before;
    /// The number of elements added after the last.
    Integer after;
  };

  /// Gives both ends of every axis the same width.
  template <std::integral T>
  PadWidths(T all) : listed_{all} {}
  /// Takes `{before, after}`, for every axis.
  PadWidths(std::initializer_list<Integer> widths) : listed_(widths) {}
  /// Takes a pair for each axis.
  PadWidths(std::initializer_list<Pair> pairs) {
    for (const Pair pair : pairs) {
      listed_.push_back(pair.before.value);
      listed_.push_back(pair.after.value);
    }
  }
  /// Takes the pairs as one flat list, as `execute` does.
  PadWidths(Dims widths) : listed_(std::move(widths)) {}
  /// Takes the pairs as one flat vector.
  PadWidths(const std::vector<std::int64_t>& widths) : listed_(widths) {}

  /// Returns the widths as one flat list.
  [[nodiscard]] const Dims& listed() const { return listed_; }

 private:
  Dims listed_;
};

/// The options of `pad`.
struct PadOptions {
  /// Where the added elements come from.
  PadMode mode = PadMode::constant;
  /// The value that `PadMode::constant` adds. The other modes ignore it.
  Scalar value = 0;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(mode, value, out)
};

/// Returns x with elements added before and after it along each axis.
OPX_API Array pad(const Array& x, const PadWidths& widths, const PadOptions& options = {},
                  Site site = Site::here());

/// The options of `tile`.
struct TileOptions {
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(out)
};

/// Repeats the whole of x `reps[i]` times along axis i. If x's shape and `reps` differ in length, the shorter
/// is given leading 1s.
OPX_API Array tile(const Array& x, const Dims& reps, const TileOptions& options = {},
                   Site site = Site::here());

/// The options of `repeat`.
struct RepeatOptions {
  /// The axis whose slices are repeated. By default x is taken as a vector in row-major order, and the result
  /// is a vector.
  std::optional<std::int64_t> axis{};
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axis, out)
};

/// Repeats each slice along an axis `repeats` times.
OPX_API Array repeat(const Array& x, std::int64_t repeats, const RepeatOptions& options = {},
                     Site site = Site::here());
/// Repeats each slice by its own count. `repeats` holds an integer for each slice, or one for all. On a GPU
/// the call waits, to learn the result's length.
OPX_API Array repeat(const Array& x, const Array& repeats, const RepeatOptions& options = {},
                     Site site = Site::here());

/// The options of `roll`.
struct RollOptions {
  /// The axis to shift along. By default the elements move in row-major order, and the shape is kept.
  std::optional<std::int64_t> axis{};
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axis, out)
};

/// Moves the slices along an axis `shift` places on. Those that pass one end come in at the other.
OPX_API Array roll(const Array& x, std::int64_t shift, const RollOptions& options = {},
                   Site site = Site::here());

/// The options of `diff`.
struct DifferenceOptions {
  /// The axis along which neighbours are subtracted.
  std::int64_t axis = -1;
  /// An array to write the result into. By default the op makes a new one.
  Array out{};
  OPX_FIELDS(axis, out)
};

/// Returns each slice along an axis minus the one before it or, for `bool`, whether they differ. For a
/// difference of higher order, call it again.
OPX_API Array diff(const Array& x, const DifferenceOptions& options = {}, Site site = Site::here());

/// Returns the shape that all of `shapes` broadcast to.
OPX_API Dims broadcast_shapes(const std::vector<Dims>& shapes, Site site = Site::here());
/// Returns a view of each array in the shape that they all broadcast to.
OPX_API std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays, Site site = Site::here());

/// The axes of `meshgrid`'s grid. With `ij`, vector i runs along axis i. With `xy`, the first two vectors
/// swap their axes.
enum class Indexing : std::uint8_t { xy, ij };

/// The options of `meshgrid`.
struct MeshgridOptions {
  /// Which axis each vector runs along.
  Indexing indexing = Indexing::xy;
};

/// Returns the coordinates of each point of the grid that the vectors span, as one view of each vector.
OPX_API std::vector<Array> meshgrid(const std::vector<Array>& vectors, const MeshgridOptions& options = {},
                                    Site site = Site::here());

}  // namespace opx
