#pragma once

// These types say which elements of a routine's operands each element of its result comes from. The panic
// check of either back end uses that to tell an inherited NaN or Inf from a new one.

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/plans/blas.hpp"

namespace opx {

/// The elements of the result that one element of an operand reaches: those with the same row, the same
/// column, both, or all of them.
enum class Reach : std::uint8_t { row, column, element, all };

struct InputRegion {
  Region region{};
  Reach reach = Reach::all;
  /// The operand's place in `BadElement::operands`.
  std::size_t operand = 0;
  /// The routine overwrites the region, so it must be scanned before the call.
  bool overwritten = false;

  /// The scan keeps one mark for each group of elements that reach the same results. An element's mark is at
  /// `row * row_step() + column * column_step()`.
  [[nodiscard]] std::int64_t row_step() const {
    return reach == Reach::row || reach == Reach::element ? 1 : 0;
  }
  [[nodiscard]] std::int64_t column_step() const {
    return reach == Reach::element ? region.matrix.rows : reach == Reach::column ? 1 : 0;
  }
  [[nodiscard]] std::int64_t mark_count() const {
    return 1 + std::max<std::int64_t>(region.matrix.rows - 1, 0) * row_step() +
           std::max<std::int64_t>(region.matrix.columns - 1, 0) * column_step();
  }
};

class BlasDependencies {
 public:
  static constexpr std::size_t most_input_regions = 5;

  /// Describes a factorisation that overwrites its matrix.
  explicit BlasDependencies(const Region& factor) : result(factor) { add({factor, Reach::all, 0, true}); }

  explicit BlasDependencies(const BlasPlan& plan)
      : result(plan.mirror ? Region{plan.c} : plan.updated()),
        batch(plan.batch),
        factors{plan.alpha, plan.beta} {
    if (plan.beta != 0.0) add({result, Reach::element, 2, true});
    if (plan.only_scales()) return;
    const Reach of_a = plan.side == Side::left ? Reach::row : Reach::column;
    const Reach of_b = plan.side == Side::left ? Reach::column : Reach::row;
    const Region triangle{plan.a, plan.uplo, plan.unit_diagonal};
    if (plan.updates_triangle()) {
      add_both_ways(plan.a, 0);
      if (plan.routine == Routine::syr2k) add_both_ways(plan.b, 1);
    } else if (plan.routine == Routine::gemm) {
      add({{plan.a}, Reach::row, 0});
      add({{plan.b}, Reach::column, 1});
    } else if (plan.routine == Routine::symm) {
      add({triangle, of_a, 0});
      add({triangle.transposed(), of_a, 0});
      add({{plan.b}, of_b, 1});
    } else {
      add({triangle, plan.routine == Routine::trmm ? of_a : Reach::all, 0});
      add({result, of_b, 1, true});
    }
  }

  [[nodiscard]] std::span<const InputRegion> input_regions() const { return {input_regions_.data(), count_}; }

  Region result;
  Batch batch{};
  /// alpha and beta, on which every element depends.
  std::array<std::complex<double>, 2> factors{};

 private:
  void add(const InputRegion& input_region) { input_regions_[count_++] = input_region; }
  void add_both_ways(const Matrix& matrix, std::size_t operand) {
    add({{matrix}, Reach::row, operand});
    add({{matrix.transposed()}, Reach::column, operand});
  }

  std::array<InputRegion, most_input_regions> input_regions_{};
  std::size_t count_ = 0;
};

}  // namespace opx
