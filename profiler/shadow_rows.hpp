#pragma once

// These are the counts of the mode `shadow`. All these functions but `record_shadow_gap` take a lock.

#include <cstdint>
#include <optional>
#include <string_view>

#include "opx/dtype.hpp"
#include "opx/site.hpp"
#include "profiler/caller.hpp"
#include "profiler/descent.hpp"
#include "profiler/source_lines.hpp"
#include "support/json_fwd.hpp"

namespace opx::profiler {

/// This stands for the correct digits of a value that equals its twin.
inline constexpr double all_digits = 16;

/// Why an op's result has fewer correct digits than its operands.
enum class LossCause : std::uint8_t {
  unknown,
  rounding,
  cancellation,
  absorption,
  narrow_sum,
  overflow,
  underflow,
  conditioning,
  /// The op magnifies the ordinary rounding errors of its operands.
  amplification,
  /// An earlier op made the error.
  inherited,
  /// The terms cancel because an iteration converges. Only the report tells this from `cancellation`.
  convergence,
};

/// The calls of one site with one dtype and caller. It lasts as long as the process.
struct ShadowRow;

struct ShadowSite {
  ShadowRow* row = nullptr;
  /// This is the same for all the callers of the site.
  const ShadowRow* site = nullptr;
};

ShadowSite find_shadow_site(std::string_view op, const Site& site, DType dtype, const Caller& caller);

/// One element of a result, and its twin.
struct Disagreement {
  double value = 0;
  double twin = 0;
};

struct Diagnosis {
  LossCause cause = LossCause::unknown;
  /// The correct digits that the result would have if the operands were exact.
  double own_digits = all_digits;
};

/// A call whose result is a float.
struct ShadowedCall {
  double digits = all_digits;
  /// The digits that this call, and earlier calls of its row, lost on the way to this result.
  double lost = 0;
  /// The narrowest dtype whose rounding shows in the result.
  DType narrowest = DType::f32;
  /// It has no elements unless the call is a sum or difference, or scales one far up.
  Iterate iterate{};
};

/// What has been found out about a row so far.
struct ShadowKnowledge {
  /// The correct digits of the result that its example is from.
  double example_digits = all_digits;
  /// The loss for which `cause` was found.
  double explained = 0;
  LossCause cause = LossCause::unknown;
};

ShadowKnowledge record_shadowed(ShadowRow& row, const ShadowedCall& call);
/// These two add to a call that has been recorded. `source` is the row whose error it inherits, or null.
void record_diagnosis(ShadowRow& row, const ShadowedCall& call, const Diagnosis& diagnosis,
                      const ShadowRow* source);
void record_example(ShadowRow& row, const ShadowedCall& call, const Disagreement& example);

/// A call whose result is a mask, an index, a count or a whole number.
struct Decisions {
  std::int64_t count = 0;
  /// How many of them the twins decide otherwise.
  std::int64_t differing = 0;
  Disagreement example{};
  /// The correct digits of the worst operand, and the row that is most to blame for them.
  double digits = all_digits;
  const ShadowRow* source = nullptr;
  /// See `BadResult`.
  const ShadowRow* last_sum = nullptr;
};

void record_decisions(ShadowRow& row, const Decisions& decisions);

/// A result with too few correct digits. It is counted until an op uses it, since that op may regain them.
struct BadResult {
  /// The row that lost most of them. It is null if there is no such result.
  ShadowRow* culprit = nullptr;
  const ShadowRow* writer = nullptr;
  /// The site of the last sum or difference on the way to the result, or of an op that scaled that far up. It
  /// may be null. If that site's results converge to 0, the result comes of a residual, and is no finding.
  const ShadowRow* last_sum = nullptr;
  double digits = 0;
  double lost = 0;
  /// `count_bad_result` sets this, so that a result from before a reset isn't taken from a later count.
  std::uint64_t epoch = 0;
};

void count_bad_result(BadResult& result);
void uncount_bad_result(const BadResult& result);

/// The reasons for which an op may have no twin, or only part of one. Each adds a note to the report, but
/// `nothing_narrow` does so only if no op had a twin.
enum class ShadowGap : std::uint8_t { gpu, sharded, memory, nothing_narrow };

void record_shadow_gap(ShadowGap gap);

bool has_shadow_rows();
void forget_shadow_rows();
/// Adds the lists `shadow` and `decisions`, and the notes.
void add_shadow_lists(OrderedJson& report, SourceLines& sources);

}  // namespace opx::profiler
