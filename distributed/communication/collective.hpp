#pragma once

#include <functional>
#include <string>

#include "array/state.hpp"
#include "distributed/communication/round.hpp"

namespace opx::mpi {

/// What one rank brings to a collective op.
struct Offer {
  Topic topic;
  Merge rule = Merge::add_reals;
  /// Ranks that agree on the topic have the same number of words.
  PackedPartials words{};
  /// A set of the `Header`'s flags for NaNs and Infs.
  std::uint8_t non_finites = 0;
};

/// One collective op on one rank, from its header round to its row in the profile.
class Collective {
 public:
  /// Runs `prepare`, and then the header round. Every rank throws if any has panicked, if `prepare` threw on
  /// any, or if their topics differ. After that, none may throw before its last message.
  Collective(Group& group, std::string op, const Site& site, const std::function<void(Offer&)>& prepare);
  Collective(const Collective&) = delete;
  Collective& operator=(const Collective&) = delete;
  ~Collective();

  [[nodiscard]] const Topic& topic() const { return offer_.topic; }
  /// Returns the partial results of all ranks, merged.
  [[nodiscard]] const PackedPartials& words() const { return offer_.words; }

  /// Waits for the MPI call that `start(communicator, request)` begins. The profile gets `sent_bytes`.
  void transfer(std::int64_t sent_bytes, const std::function<void(MPI_Comm, MPI_Request*)>& start);

  /// Runs a step that needs the first round's words and may throw, and then a second header round.
  void confirm(const std::function<void()>& step);

  /// Panics for a NaN or Inf that the merge made and no rank had. All ranks must have the same result.
  void check_merged(const Array& result) const;
  /// Panics for the kinds of value in `made`, a set of `Header::has_nan` and `Header::has_inf`.
  void check_made(const Array& result, unsigned made) const;
  [[nodiscard]] bool any_rank(Header::Flag flag) const { return (offer_.non_finites & flag) != 0; }

 private:
  /// Runs a header round, and returns the merged header.
  Header agree(const Header& own, const std::exception_ptr& error);
  void merge_words();
  [[noreturn]] void refuse_dissent(const Header& header) const;

  Group& group_;
  Site site_;
  Offer offer_;
  Traffic traffic_{.collectives = 1};
};

/// Keeps opx's own small steps around an op out of the profile, and from panicking.
struct Unobserved : ModeScope {
  Unobserved() : ModeScope(Mode::disabled) {}
};

/// Refuses a result that has more elements than an MPI count can hold.
void check_mpi_count(std::size_t count, std::string_view op, const Site& site);

bool is_watching();
bool is_skipped(std::string_view op);
/// Returns the `has_nan` and `has_inf` flags of an array, or 0 if no panic mode is on.
std::uint8_t non_finites_of(const Array& partial);
/// Returns x as a dense, row-major CPU array. It copies only if it must.
Array dense_on_host(const Array& x);

}  // namespace opx::mpi
