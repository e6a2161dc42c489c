#pragma once

// Every collective op begins with an all-reduce of a `Header`. Its size never varies, so ranks that have
// called different ops still complete it, and learn that they disagree.

#include <array>
#include <cstdint>
#include <limits>
#include <string>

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

/// The op that one rank has called, in a form of fixed size.
struct Claim {
  Claim() = default;
  Claim(const Topic& topic, int own_rank, const Site& site);

  [[nodiscard]] bool agrees(const Claim& other) const {
    return op == other.op && dtype == other.dtype && details == other.details;
  }

  /// The hashes of the topic's op and details.
  std::uint64_t op = 0;
  std::uint64_t details = 0;
  /// The rank is -1 if there is no claim.
  std::int32_t rank = -1;
  DType dtype = DType::boolean;
  /// The call as messages give it, truncated to fit.
  std::array<char, 171> text{};
};

struct Header {
  static constexpr std::int64_t no_failed_rank = std::numeric_limits<std::int64_t>::max();
  /// Any panic takes precedence over an error.
  static constexpr std::int64_t error = no_failed_rank - 1;
  /// A partial result `has_mask` if its Infs are intended, and `has_other_inf` if it has one that isn't.
  enum Flag : std::uint8_t { wants_report = 1, has_nan = 2, has_inf = 4, has_mask = 8, has_other_inf = 16 };

  /// `later` comes from the higher ranks, and gets the result.
  static void merge(const Header& earlier, Header& later);

  Claim first;
  /// The claim of the lowest rank that differs from `first`.
  Claim dissent;
  /// A panic's position among its rank's ops, or one of the constants above. The least value is reported.
  std::int64_t remote_error = no_failed_rank;
  std::int32_t failed_rank = 0;
  std::uint16_t word_count = 0;
  Merge rule = Merge::add_reals;
  std::uint8_t flags = 0;
  std::array<Word, 206> words{};
};

static_assert(sizeof(Header) == 2048);

}  // namespace opx::mpi
