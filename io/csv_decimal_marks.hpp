#pragma once

#include <cstddef>
#include <string>

#include "io/csv/cell.hpp"
#include "io/csv/rows.hpp"
#include "io/file_call.hpp"

namespace opx::io {

/// Each cell is read with its '.' or ',' as the decimal mark. This checks that the file as a whole bears that
/// out, since either may separate thousands.
class DecimalMarkCheck {
 public:
  DecimalMarkCheck(char delimiter, const FileCall& call)
      : customary_mark_(delimiter == ';' ? ',' : '.'), call_(call) {}

  /// Refuses a second kind of mark.
  void observe(const CsvCell& cell, const CsvRow& row, std::size_t column);
  /// Refuses a mark that isn't the delimiter's customary one, unless some cell proved it decimal.
  void finish() const;
  /// The mark that has been seen, or 0.
  [[nodiscard]] char mark() const { return mark_; }
  /// Whether more cells with that mark would tell nothing new.
  [[nodiscard]] bool is_settled() const { return mark_ == 0 || mark_ == customary_mark_ || proved_decimal_; }

 private:
  char customary_mark_;
  const FileCall& call_;
  char mark_ = 0;
  std::string first_place_;
  bool proved_decimal_ = false;
};

}  // namespace opx::io
