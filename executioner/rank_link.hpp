#pragma once

// What panics and reports need of opx::mpi, in a process that is one rank of several.

#include <string>

#include "opx/error.hpp"
#include "opx/profiler.hpp"

namespace opx {

class RankLink {
 public:
  RankLink() = default;
  RankLink(const RankLink&) = delete;
  RankLink& operator=(const RankLink&) = delete;
  virtual ~RankLink() = default;

  /// Of an element of the running op's result.
  [[nodiscard]] virtual Dims global_index(Dims index) const = 0;
  /// For a panic's message.
  [[nodiscard]] virtual std::string describe_rank() const = 0;

  /// Keeps a panic for the next collective op. False if there can be none.
  virtual bool hold(const Panic& panic) = 0;
  [[nodiscard]] virtual bool is_holding() const = 0;
  /// Throws the panic that is held, if there is one, and still keeps it for the other ranks.
  virtual void throw_held() = 0;

  /// A JSON report, with this rank's waits and messages.
  [[nodiscard]] virtual std::string annotated(const std::string& report) const = 0;
  virtual void forget_counts() = 0;
};

/// It must live until the process ends.
OPX_API void set_rank_link(RankLink& link);
/// Null without opx::mpi.
RankLink* rank_link();

/// Whether the environment asks for a report.
OPX_API bool wants_reports();
/// Writes this process's own files. From now on it leaves those that all ranks would share to the one that
/// passes their `merged` report.
OPX_API void write_rank_reports(const profiler::Report* merged);

}  // namespace opx
