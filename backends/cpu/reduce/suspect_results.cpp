// Most suspect results are right: zeros, and the NaNs that the data has. So vector kernels first grade the
// elements, and only a TAD that can have left the range is reduced again, which is far slower.

#include "backends/cpu/reduce/suspect_results.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "backends/cpu/reduce/extended_reduction.hpp"
#include "backends/cpu/reduce/reducers.hpp"
#include "backends/cpu/reduce/tiling.hpp"
#include "backends/cpu/runtime/odometer.hpp"

namespace opx::cpu {
namespace {

/// TADs that are short or interleaved are read together, in groups of neighbours.
constexpr std::int64_t widest_group = 64;
constexpr std::int64_t longest_piece = 4096;
static_assert(max_rows_across == ExtendedReduction::leaf_length && longest_piece % max_rows_across == 0,
              "A TAD has the same leaves, alone or in a group.");

using Places = std::span<const std::int64_t>;

class Correction {
 public:
  Correction(const ReducePlan& plan, TileSource* source, const ResultRow& row)
      : plan_(plan), source_(source), row_(row), lines_(plan.reduced), axis_(main_axis(lines_)) {
    reductions_.push_back(ExtendedReduction::of(plan));
  }

  void run(Places places) {
    const Axis& line = lines_.axes[axis_];
    const bool together =
        line.extent <= widest_group || std::abs(row_.strides[x_slot]) < std::abs(line.strides[x_slot]);
    while (!places.empty()) {
      const auto end = std::ranges::lower_bound(places, places.front() + (together ? widest_group : 1));
      const Places group(places.begin(), end);
      extend_range(group);
      if (reductions_[0]->is_mean()) keep_equal_values(group);
      places = places.subspan(group.size());
    }
  }

 private:
  /// One number in the compute dtype for each TAD of a group, counted from the group's first.
  struct alignas(max_vector_bytes) Numbers {
    std::array<std::byte, widest_group * sizeof(double)> bytes{};
  };

  static std::int64_t width_of(Places group) { return group.back() - group.front() + 1; }

  [[nodiscard]] double number_at(const std::byte* numbers, std::int64_t place) const {
    return plan_.compute == DType::f32 ? reinterpret_cast<const float*>(numbers)[place]
                                       : reinterpret_cast<const double*>(numbers)[place];
  }

  [[nodiscard]] std::int64_t parts() const { return dtypes::complexes.has(row_.answer_dtype) ? 2 : 1; }

  [[nodiscard]] double answer(std::int64_t place, std::int64_t part) const {
    return number_at(row_.answers, place * parts() + part);
  }

  void set_answer(std::int64_t place, std::int64_t part, double value) const {
    if (plan_.compute == DType::f32) {
      reinterpret_cast<float*>(row_.answers)[place * parts() + part] = static_cast<float>(value);
    } else {
      reinterpret_cast<double*>(row_.answers)[place * parts() + part] = value;
    }
  }

  /// Calls `visit(read, length)` for each piece of the group's TADs, where `read(slot)` gives its tile. A
  /// lone TAD is the tile's one row; several are its columns.
  template <class Visitor>
  void for_each_piece(Places group, Visitor visit) const {
    const std::int64_t width = width_of(group);
    const std::int64_t lanes = max_vector_bytes / size_of(plan_.compute);
    const DType stored = plan_.x.dtype == DType::boolean ? DType::u8 : plan_.x.dtype;
    Loop pieces = lines_;
    const Cut line(pieces, axis_, width > 1 ? max_rows_across : longest_piece);
    Odometer piece(pieces, 0);
    for (std::int64_t i = 0; i < pieces.size; ++i, piece.advance()) {
      const std::int64_t length = line.length_at(piece);
      const TileShape shape{width > 1 ? length : 1, width > 1 ? width : length, false, lanes};
      const auto read = [&](Slot slot) {
        const std::int64_t step = line.whole.strides[slot];
        const Strides strides = width > 1 ? Strides{step, row_.strides[slot]} : Strides{0, step};
        const std::int64_t offset =
            row_.offsets[slot] + group.front() * row_.strides[slot] + piece.offsets[slot];
        if (source_ != nullptr) return source_->read(offset, strides, shape);
        const View& view = slot == x_slot ? plan_.x : plan_.y;
        return TiledOperand({view.buffer, view.offset, stored}, strides, plan_.compute,
                            slot == x_slot ? Scratch::x_tile : Scratch::y_tile)
            .read(offset, shape);
      };
      visit(read, length);
    }
  }

  /// Runs a reducer of one plane over one operand, and calls `visit(results)` for each piece.
  template <class Visitor>
  void reduce_pieces(const Reducer& reducer, Places group, Slot slot, Visitor visit) const {
    const std::int64_t width = width_of(group);
    Numbers numbers;
    for_each_piece(group, [&](const auto& read, std::int64_t length) {
      const Tile tile = read(slot);
      const Partials results{numbers.bytes.data(), 0, 0};
      if (width > 1) {
        reducer.across({tile.data, tile.pitch, length, width, 0, 0, &plan_, nullptr, 0}, results);
      } else {
        reducer.along({tile.data, tile.pitch, 1, length, 0, 0, &plan_, nullptr, 0}, results);
      }
      visit(numbers);
    });
  }

  /// The reducer's result must not depend on the order.
  [[nodiscard]] Numbers fold(const Reducer& reducer, Places group, Slot slot) const {
    std::optional<Numbers> total;
    reduce_pieces(reducer, group, slot, [&](Numbers& next) {
      if (total)
        return reducer.merge({total->bytes.data(), 0, 0}, {next.bytes.data(), 0, 0}, width_of(group));
      total = next;
    });
    return *total;
  }

  /// Leaves out the products that are rightly 0, as those of many probabilities are.
  Places without_true_zeros(Places group) {
    std::array<double, widest_group> exponents{};
    reduce_pieces(product_exponent_reducer(plan_.compute), group, x_slot, [&](const Numbers& next) {
      for (std::int64_t i = 0; i < width_of(group); ++i) exponents[i] += number_at(next.bytes.data(), i);
    });
    const double rounds_to_zero = plan_.compute == DType::f32 ? -151 : -1076;
    doubtful_.clear();
    for (const std::int64_t place : group) {
      if (!(answer(place, 0) == 0 && exponents[place - group.front()] < rounds_to_zero))
        doubtful_.push_back(place);
    }
    return doubtful_;
  }

  [[nodiscard]] bool is_finite(std::int64_t place) const {
    return std::isfinite(answer(place, 0)) && std::isfinite(answer(place, parts() - 1));
  }

  void extend_range(Places group) {
    // A mean that is finite hasn't overflowed, and a sum loses nothing to underflow.
    if (reductions_[0]->is_mean() &&
        std::ranges::all_of(group, [this](auto place) { return is_finite(place); }))
      return;
    if (plan_.reduction == Reduction::prod) group = without_true_zeros(group);
    if (group.empty()) return;
    const Numbers x_grades = fold(grader_, group, x_slot);
    const Numbers y_grades = plan_.has_y() ? fold(grader_, group, y_slot) : x_grades;
    needy_.clear();
    for (const std::int64_t place : group) {
      const double grade = std::max(number_at(x_grades.bytes.data(), place - group.front()),
                                    number_at(y_grades.bytes.data(), place - group.front()));
      if (reductions_[0]->is_needed(grade) && !(reductions_[0]->is_mean() && is_finite(place)))
        needy_.push_back(place);
    }
    if (!needy_.empty()) reduce_again(needy_);
  }

  void reduce_again(Places group) {
    while (reductions_.size() < group.size()) reductions_.push_back(ExtendedReduction::of(plan_));
    for_each_piece(group, [&](const auto& read, std::int64_t length) {
      const Tile x = read(x_slot);
      const Tile y = plan_.has_y() ? read(y_slot) : x;
      for (std::size_t i = 0; i < group.size(); ++i) {
        for (std::int64_t first = 0; first < length; first += ExtendedReduction::leaf_length) {
          const auto leaf = [&](const Tile& tile) {
            return ExtendedReduction::Leaf{
                tile.data + (group[i] - group.front() + first) * size_of(plan_.compute),
                group.size() > 1 ? tile.pitch : 1};
          };
          reductions_[i]->take(leaf(x), leaf(y), std::min(ExtendedReduction::leaf_length, length - first));
        }
      }
    });
    for (std::size_t i = 0; i < group.size(); ++i) {
      const std::complex<double> result = reductions_[i]->finish();
      set_answer(group[i], 0, result.real());
      if (parts() > 1) set_answer(group[i], 1, result.imag());
    }
  }

  /// Makes the mean of equal values exact. For complex numbers, x and y are the two parts.
  void keep_equal_values(Places group) const {
    if (std::ranges::none_of(group, [this](auto place) { return is_finite(place); })) return;
    for (std::int64_t part = 0; part < parts(); ++part) {
      const Numbers common = fold(common_value_reducer(plan_.compute), group, part == 0 ? x_slot : y_slot);
      for (const std::int64_t place : group) {
        const double value = number_at(common.bytes.data(), place - group.front());
        // The mean's own sign serves a mean of magnitudes too.
        if (std::isfinite(value) && is_finite(place))
          set_answer(place, part, std::copysign(value, answer(place, part)));
      }
    }
  }

  const ReducePlan& plan_;
  TileSource* source_;
  const ResultRow& row_;
  Loop lines_;
  std::size_t axis_;
  Reducer grader_ = range_reducer(plan_.compute);
  /// There is one for each TAD that is being reduced at the same time, and always at least one.
  std::vector<std::unique_ptr<ExtendedReduction>> reductions_;
  std::vector<std::int64_t> doubtful_;
  std::vector<std::int64_t> needy_;
};

}  // namespace

void correct_suspects(const ReducePlan& plan, TileSource* source, const ResultRow& row,
                      std::span<const std::int64_t> places) {
  Correction(plan, source, row).run(places);
}

}  // namespace opx::cpu
