#include "io/csv_decimal_marks.hpp"

#include <fmt/core.h>

#include "io/csv_faults.hpp"

namespace opx::io {

void DecimalMarkCheck::observe(const CsvCell& cell, const CsvRow& row, std::size_t column) {
  if (cell.mark == 0) return;
  if (mark_ == 0) {
    mark_ = cell.mark;
    first_place_ = cell_place(row, column);
  }
  if (cell.mark != mark_) {
    call_.refuse(fmt::format("{}, but {}. Use one decimal mark throughout, and no thousands separator.",
                             cell_place(row, column), first_place_));
  }
  proved_decimal_ = proved_decimal_ || !cell.mark_may_group;
}

void DecimalMarkCheck::finish() const {
  if (is_settled()) return;
  call_.refuse(fmt::format(
      "{}, and no number that is read shows whether '{}' marks decimals or thousands. Write decimals "
      "with '{}', and no thousands separator.",
      first_place_, mark_, customary_mark_));
}

}  // namespace opx::io
