#pragma once

#include <string>

#include "executioner/panic/panic.hpp"
#include "executioner/rank_link.hpp"

namespace opx {

/// What a panic has to say.
class PanicMessage {
 public:
  /// `ranks` may be null.
  PanicMessage(const Incident& incident, const RankLink* ranks);

  /// Of the first bad element.
  [[nodiscard]] const Dims& index() const { return index_; }
  /// Empty if the value was inherited.
  [[nodiscard]] const std::string& cause() const { return cause_; }
  /// Where the NaN or Inf in an operand came from. Empty if there was none.
  [[nodiscard]] const std::string& source() const { return source_; }
  /// `dump` says what was saved, and may be empty.
  [[nodiscard]] std::string text(const std::string& dump) const;

 private:
  const Incident& incident_;
  Dims index_;
  std::string rank_;
  std::string cause_;
  std::string source_;
};

/// Control characters in a host's text must not reach a terminal, or pass for another line of a message.
std::string printable(std::string_view text);

}  // namespace opx
