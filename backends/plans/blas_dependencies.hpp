#pragma once

// Which elements of a routine's operands each element of its result comes from. By this, the panic check of
// either back end tells a NaN or Inf that was inherited from one that was made.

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

struct Ancestor {
  Region region{};
  Reach reach = Reach::all;
  /// Its place in `BadElement::operands`.
  std::size_t operand = 0;
  /// The routine overwrites it, so it must be surveyed first.
  bool overwritten = false;

  /// A survey has a mark for each group of elements that reach the same ones. An element's is at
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

class Lineage {
 public:
  static constexpr std::size_t most_ancestors = 5;

  /// Of a factor that takes its matrix's place.
  explicit Lineage(const Region& factor) : result(factor) { add({factor, Reach::all, 0, true}); }

  explicit Lineage(const BlasPlan& plan)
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

  [[nodiscard]] std::span<const Ancestor> ancestors() const { return {ancestors_.data(), count_}; }

  Region result;
  Batch batch{};
  /// alpha and beta, which reach everything.
  std::array<std::complex<double>, 2> factors{};

 private:
  void add(const Ancestor& ancestor) { ancestors_[count_++] = ancestor; }
  void add_both_ways(const Matrix& matrix, std::size_t operand) {
    add({{matrix}, Reach::row, operand});
    add({{matrix.transposed()}, Reach::column, operand});
  }

  std::array<Ancestor, most_ancestors> ancestors_{};
  std::size_t count_ = 0;
};

}  // namespace opx
