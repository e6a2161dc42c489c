#include "totals.hpp"

#include <algorithm>
#include <bit>

#include "program_state.hpp"

namespace opx::preload {
namespace {

constexpr std::size_t most_blas_rows = 1024;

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

void ThreadTotals::add(const Site& site, const Call& call, Index items, Index ticks) {
  const Word fingerprint = (call.fingerprint() + items) * Call::mixer + reinterpret_cast<Word>(&site);
  Recent& recent = recent_[fingerprint * Call::mixer >> 56U];
  if (recent.site == nullptr || recent.fingerprint != fingerprint) {
    const KeepProgramState kept;
    const BlasKey key = key_of(call, items);
    if (blas.size() >= most_blas_rows && !blas.contains(key)) fold_cheaper_sizes();
    recent = {fingerprint,   call.bytes() * items, call.flops() * items,
              &sites[&site], &blas[key],           &durations[key.routine]};
  }
  const Counts counts{1, ticks, recent.bytes, recent.flops, ticks, ticks};
  *recent.site += counts;
  *recent.blas += counts;
  ++(*recent.durations)[duration_step(ticks)];
}

void ThreadTotals::fold_cheaper_sizes() {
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
  recent_ = {};
}

}  // namespace opx::preload
