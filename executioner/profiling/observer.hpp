#pragma once

// How the profiler is told of ops, transfers and waits.

#include <array>
#include <cstddef>
#include <cstdint>

#include "executioner/call.hpp"
#include "executioner/options_ref.hpp"
#include "opx/config.hpp"
#include "profiler/record.hpp"

namespace opx {

/// An op that has run or been queued.
struct Observation {
  Call call;
  /// Null for `check`, which writes nothing and judges its operand.
  const Array* result = nullptr;
  Mode mode = Mode::disabled;
  Device device = Device::cpu();
  /// Those of a reduction, if the host named them.
  AxisMask tad_axes = 0;
  /// For each input of the plan that is judged: the operand of the call that it is, or was made of.
  std::array<std::uint8_t, input_slots> operand_in_slot{0, 1, 2};
  /// The result is the host's `out`.
  bool has_out = false;
  /// Any NaN or Inf that it wrote has been sighted.
  bool watched = false;
  /// It writes one element of a larger array, or reads such.
  bool on_one_element = false;
  profiler::Link link = profiler::Link::none;
  const profiler::BlasCall* blas = nullptr;
  /// For the sake of a layout or an overlap.
  std::int64_t copied_bytes = 0;
  OptionsRef options{};
  /// Of a variadic op's arrays. May be null.
  const Origins* more_origins = nullptr;

  /// What `execute` takes besides the arrays among the operands.
  [[nodiscard]] Attributes attributes() const;
};

/// When and where an op was called, if a trace or `methods` asks for that.
struct Moment {
  std::int64_t started_at = 0;
  int thread = 0;
  CallStack stack{};
};

/// On the op's own thread, once it has run or been queued.
void note_neighbours(Observation& observation);
Moment moment_of(Mode mode, std::int64_t started_at);

/// Tells the profiler, if the observation's mode asks for that.
void record(const Observation& observation, std::int64_t ticks, const Moment& moment);
/// The three above, for an op that has just ended.
void record_now(Observation& observation, std::int64_t started_at);

enum class Transfer : std::uint8_t { to_device, to_host, wait };

/// Times what is no op by the host's clock, if this thread's mode records.
class HostTimer {
 public:
  HostTimer();
  void record(Transfer kind, const Site& site, std::size_t bytes) const;
  /// `asked` is a literal.
  void record_codec(const char* asked, const Site& site, std::size_t bytes) const;
  void record_element(const char* asked, const Site& site) const;

 private:
  void record_as(profiler::OpName name, const Site& site, std::size_t bytes, bool is_op = false) const;

  Mode mode_;
  std::int64_t started_at_ = 0;
};

}  // namespace opx
