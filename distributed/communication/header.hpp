#pragma once

// Every collective op begins with an all-reduce of one of these. Its size never varies, so ranks that have
// come for different ops still complete it, and learn of that.

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "distributed/ops/merge.hpp"
#include "opx/dtype.hpp"
#include "opx/site.hpp"

namespace opx::mpi {

/// What the ranks must agree on.
struct Topic {
  std::string op;
  DType dtype = DType::boolean;
  /// The operands and options, as a message gives them.
  std::string details{};
  /// The fingerprint of a sharded operand's rows.
  std::uint64_t rows = 0;
  /// Arrays of one shape look alike, so only the line tells `sum(x)` from `sum(y)`.
  bool includes_site = false;
};

/// What one rank has come for.
struct Claim {
  Claim() = default;
  Claim(const Topic& topic, int own_rank, const Site& site);

  [[nodiscard]] bool agrees(const Claim& other) const {
    return op == other.op && dtype == other.dtype && details == other.details;
  }

  /// Hashes.
  std::uint64_t op = 0;
  std::uint64_t details = 0;
  /// -1 for no claim.
  std::int32_t rank = -1;
  DType dtype = DType::boolean;
  /// For messages, and cut short.
  std::array<char, 171> text{};
};

struct Header {
  static constexpr std::int64_t no_trouble = std::numeric_limits<std::int64_t>::max();
  /// An error counts for less than any panic.
  static constexpr std::int64_t error = no_trouble - 1;
  enum Flag : std::uint8_t { wants_report = 1, has_nan = 2, has_inf = 4 };

  /// `later` is of higher ranks, and gets the result.
  static void merge(const Header& earlier, Header& later);

  Claim first;
  /// The lowest rank's that differs.
  Claim dissent;
  /// For a panic, its place among the rank's ops. The earliest is told.
  std::int64_t trouble = no_trouble;
  std::int32_t troubled_rank = 0;
  std::uint16_t word_count = 0;
  Merge rule = Merge::add_reals;
  std::uint8_t flags = 0;
  std::array<Word, 206> words{};
};

static_assert(sizeof(Header) == 2048);

}  // namespace opx::mpi
