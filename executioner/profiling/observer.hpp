#pragma once

// The profiler is told of ops, transfers and waits through these functions.

#include <array>
#include <cstddef>
#include <cstdint>

#include "executioner/call.hpp"
#include "executioner/options/options_ref.hpp"
#include "executioner/panic/intended_infs.hpp"
#include "executioner/profiling/regions.hpp"
#include "opx/config.hpp"
#include "profiler/delays.hpp"
#include "profiler/record.hpp"

namespace opx {

/// An array that an op reads and that the program passed as an option, such as a bias.
struct ArrayOption {
  /// This is null if there is no such array.
  const char* name = nullptr;
  /// This is null once the op is queued.
  const Array* array = nullptr;
  const BufferProvenance* provenance = nullptr;
  std::int64_t bytes = 0;
};

/// Each entry stands at its place among a `BadElement`'s operands.
using ArrayOptions = std::array<ArrayOption, input_slots + 1>;

/// An op that has run or been queued.
struct Observation {
  Call call;
  /// This is null for `check`, which writes nothing and checks its operand.
  const Array* result = nullptr;
  Mode mode = Mode::disabled;
  Device device = Device::cpu();
  /// The axes of a reduction, if the program named them.
  AxisMask tad_axes = 0;
  /// For each input of the checked plan, the operand of the call that it is or was made from.
  std::array<std::uint8_t, input_slots> operand_in_slot{0, 1, 2};
  /// The result is the program's `out`.
  bool has_out = false;
  /// The op has checked all that it wrote for NaN and Inf.
  bool watched = false;
  /// The op writes or reads a single element of a larger array.
  bool on_one_element = false;
  IntendedInfs intended{};
  profiler::Link link = profiler::Link::none;
  const profiler::BlasCall* blas = nullptr;
  /// The number of bytes that were copied because of a layout or an overlap.
  std::int64_t copied_bytes = 0;
  /// The op touches at most this many elements of its first operand, and of its result.
  std::int64_t reach = INT64_MAX;
  /// The size of the arrays that the op reads or writes besides its inputs and its result.
  std::int64_t more_bytes = 0;
  OptionsRef options{};
  /// The origins of all of a variadic op's arrays, or null.
  const Origins* more_origins = nullptr;
  /// This is null if no option is an array that the op reads.
  const ArrayOptions* array_options = nullptr;
  /// A panic's message calls the result this. It is a literal.
  const char* result_name = "z";

  /// Returns null unless an option stands at this place among a `BadElement`'s operands.
  [[nodiscard]] const ArrayOption* option_in(std::size_t slot) const {
    return array_options != nullptr && (*array_options)[slot].name != nullptr ? &(*array_options)[slot]
                                                                              : nullptr;
  }

  /// Returns what `execute` takes besides the arrays among the operands.
  [[nodiscard]] Attributes attributes() const;
};

/// Returns the number of elements in memory, which is less than the size of a broadcast view.
std::int64_t stored_elements(const Layout& layout);

/// When and where an op was called, if a trace, `methods` or the sampling of callers asks for that.
struct CallTime {
  std::int64_t started_at = 0;
  int thread = 0;
  CallStack stack{};
  /// The op is recorded later, so its caller is sampled now or never.
  bool is_queued = false;
  /// If this isn't 0, the op was sampled as one of this many.
  int one_in = 0;
  CallStack sampled_stack{};
  RegionPath regions{};
  /// The op's time leaves this out, but its place on a timeline doesn't.
  std::int64_t paused_ticks = 0;
};

/// Call it on the op's own thread, once the op has run or been queued.
void note_neighbours(Observation& observation);
CallTime call_time_of(Mode mode, std::int64_t started_at);
/// Does the same for an op that is being queued on a GPU.
CallTime queued_call_time_of(const Observation& observation, std::int64_t started_at);

/// Tells the profiler, if the observation's mode asks for that.
void record(const Observation& observation, std::int64_t ticks, const CallTime& call_time);
/// Does the work of `note_neighbours`, `call_time_of` and `record`, for an op that has just ended.
void record_now(Observation& observation, std::int64_t started_at);

enum class Transfer : std::uint8_t { to_device, to_host, wait };

/// Times a transfer, a wait or other work outside an op by the host's clock, if this thread's mode records.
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
