#pragma once

// Panics and reports reach opx::mpi through this interface, in a process that is one rank of several.

#include <cstddef>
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

  /// Converts an index into this rank's part of the running op's result to one into the whole.
  [[nodiscard]] virtual Dims global_index(Dims index) const = 0;
  /// Whether the running op has all of that operand, which is broadcast to this rank's rows.
  [[nodiscard]] virtual bool has_whole_operand(std::size_t place) const = 0;
  /// Describes the rank for a panic's message.
  [[nodiscard]] virtual std::string describe_rank() const = 0;

  /// Keeps a panic for the next collective op. Returns false if there can be no such op.
  virtual bool hold(const Panic& panic) = 0;
  /// Whether an earlier panic is held, which then replaces this one. Call it once for each panic.
  [[nodiscard]] virtual bool is_holding() const = 0;
  /// Throws the panic that is held, if there is one, and still keeps it for the other ranks.
  virtual void throw_held() = 0;

  /// Adds this rank's waits and messages to a JSON report.
  [[nodiscard]] virtual std::string annotated(const std::string& report) const = 0;
  virtual void forget_counts() = 0;
};

/// The link must live until the process ends.
OPX_API void set_rank_link(RankLink& link);
/// Returns null without opx::mpi.
RankLink* rank_link();

/// Whether the environment asks for a report.
OPX_API bool wants_reports();
/// Writes this process's own files. From now on it leaves those that all ranks would share to the one that
/// passes their `merged` report.
OPX_API void write_rank_reports(const profiler::Report* merged);

}  // namespace opx
