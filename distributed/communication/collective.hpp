#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "array/state.hpp"
#include "distributed/communication/round.hpp"

namespace opx::mpi {

/// What one rank brings to a collective op.
struct Offer {
  Topic topic;
  Merge rule = Merge::add_reals;
  /// As many on every rank that agrees on the topic.
  Words words{};
  /// `Header::has_nan` and `has_inf`.
  std::uint8_t flaws = 0;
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

  /// Of all ranks.
  [[nodiscard]] const Words& words() const { return offer_.words; }

  /// `start(communicator, request)` begins one more nonblocking call, to which this rank gives so many bytes.
  void transfer(std::int64_t sent_bytes, const std::function<void(MPI_Comm, MPI_Request*)>& start);

  /// Another header round, for a step that needs the first one's words and may throw.
  void confirm(const std::function<void()>& step);

  /// Panics for a kind of value that the merging has made, and no rank had. All ranks have the same result.
  void judge(const Array& result) const;

 private:
  /// Gives the merged header.
  Header agree(const Header& own, const std::exception_ptr& error);
  void merge_words();
  [[noreturn]] void refuse_dissent(const Header& header) const;

  Group& group_;
  Site site_;
  Offer offer_;
  Traffic traffic_{.collectives = 1};
};

/// For opx's own small steps around an op, which are no rows of the profile and never panic.
struct Unobserved : ModeScope {
  Unobserved() : ModeScope(Mode::disabled) {}
};

bool is_watching();
bool is_skipped(std::string_view op);
/// Nothing unless a panic mode is on.
std::uint8_t flaws_of(const Array& partial);
/// Dense, row-major and the CPU's. It is x itself if that is all so.
Array dense_on_host(const Array& x);

}  // namespace opx::mpi
