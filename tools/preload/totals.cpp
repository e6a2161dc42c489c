#include "totals.hpp"

#include <algorithm>
#include <bit>

#include "program_state.hpp"

namespace opx::preload {
namespace {

constexpr std::size_t most_blas_rows = 1024;

// See Note [Untimed calls]. A call is tiny by its time, of about 2 us at most, and by its size too, since a
// large one may return at once for some values of alpha.
constexpr Index calls_always_timed = 100;
constexpr Index most_tiny_ticks = 1 << 12;
constexpr Index most_tiny_bytes = 1 << 16;

/// The runs of untimed calls grow with the count, and have no period that a program's loops could share.
Index untimed_run_after(Index calls) {
  const Word bits = calls * hash_factors[0];
  const auto random = static_cast<Index>((bits ^ bits >> 32U) * hash_factors[1] >> 56U);
  return random * std::min<Index>(calls / 16, 256) / 256;
}

/// The nearest whole number to 4 log2(ticks), with no floating-point flag raised.
int duration_step(Index ticks) {
  const auto bits = static_cast<Word>(std::max<Index>(ticks, 1));
  const int octave = static_cast<int>(std::bit_width(bits)) - 1;
  const Word mantissa = (bits << 8U) >> octave;
  // 256 times 2^(1/8), 2^(3/8) and so on.
  return 4 * octave + (mantissa > 279) + (mantissa > 332) + (mantissa > 394) + (mantissa > 469);
}

BlasKey key_of(const Call& call, Index items) {
  BlasKey key{.sizes = {call.m, call.n, call.k}, .items = items, .routine = call.routine.name};
  std::size_t matrices = 0;
  for (const Operand& operand : call.operands()) {
    const Shape& shape = operand.region.shape;
    if (shape.storage == Storage::vector) key.increments[key.vectors++] = operand.region.stride;
    if (shape.is_matrix() && shape.rows > 0) key.orders[matrices++] = shape.flipped ? 'C' : 'F';
  }
  return key;
}

}  // namespace

void ThreadTotals::Recent::settle() {
  const Index count = std::atomic_ref(calls).load(std::memory_order_relaxed) - settled_calls;
  if (count == 0) return;
  settled_calls += count;
  const Counts counts{count, count * latest_ticks, count * bytes, count * flops, latest_ticks, latest_ticks};
  *site += counts;
  *blas += counts;
  (*durations)[duration_step(latest_ticks)] += count;
}

void ThreadTotals::settle() {
  recent_.for_each([](Recent& recent) { recent.settle(); });
}

ThreadTotals::Recent* ThreadTotals::find_recent(Word fingerprint) {
  return recent_.find(fingerprint, [&](const Recent& entry) { return entry.fingerprint == fingerprint; });
}

bool ThreadTotals::add_untimed(const SeenCall& call) {
  Recent* const recent = find_recent(call.fingerprint);
  if (recent == nullptr || recent->calls >= recent->untimed_until) return false;
  std::atomic_ref(recent->calls).store(recent->calls + 1, std::memory_order_relaxed);
  return true;
}

bool ThreadTotals::add(const SeenCall& call, Index ticks) {
  Recent* const known = find_recent(call.fingerprint);
  Recent& recent = known != nullptr ? *known : add_recent(call);
  if (recent.site == nullptr) return false;
  recent.settle();
  ++recent.calls;
  recent.latest_ticks = ticks;
  recent.settle();
  // A call with invalid arguments has no bytes, and may never return.
  const bool is_tiny = ticks <= most_tiny_ticks && recent.bytes > 0 && recent.bytes <= most_tiny_bytes;
  if (!is_tiny) {
    recent.last_slow_call = recent.calls;
    ++recent.slow_calls;
  }
  const Index tiny_calls = recent.calls - recent.last_slow_call;
  // The first call is often slow only because the caches are cold.
  const Index always_timed = calls_always_timed * std::clamp<Index>(recent.slow_calls, 1, 8);
  recent.untimed_until = tiny_calls >= always_timed ? recent.calls + untimed_run_after(tiny_calls) : 0;
  return true;
}

[[gnu::noinline, gnu::cold]] ThreadTotals::Recent& ThreadTotals::add_recent(const SeenCall& seen) {
  const KeepProgramState kept;
  recent_.oldest(seen.fingerprint).settle();
  const Call call(*seen.native.routine, seen.arguments, seen.native.wide);
  if (call.is_query()) return recent_.add(seen.fingerprint, {seen.fingerprint});
  const BlasKey key = key_of(call, seen.items);
  if (blas.size() >= most_blas_rows && !blas.contains(key)) fold_cheaper_sizes();
  // If the sizes depend on arguments that the fingerprint leaves out, no later call may find this entry.
  const bool is_reusable = call.size_arguments() == seen.native.size_arguments;
  return recent_.add(seen.fingerprint,
                     {is_reusable ? seen.fingerprint : 0, call.bytes() * seen.items,
                      call.flops() * seen.items, &sites[&seen.counted], &blas[key], &durations[key.routine]});
}

void ThreadTotals::fold_cheaper_sizes() {
  settle();
  std::vector<decltype(blas)::iterator> rows;
  for (auto row = blas.begin(); row != blas.end(); ++row) {
    if (!row->first.overflow) rows.push_back(row);
  }
  const auto middle = rows.begin() + std::ssize(rows) / 2;
  std::ranges::nth_element(rows, middle, {}, [](auto row) { return row->second.ticks; });
  for (auto row = rows.begin(); row != middle; ++row) {
    blas[{.overflow = true, .routine = (*row)->first.routine}] += (*row)->second;
    blas.erase(*row);
  }
  recent_.clear();
}

}  // namespace opx::preload
