#include "limits.hpp"

#include <benchmark/benchmark.h>
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <cstring>

namespace bench {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<std::uint8_t> bytes;
constexpr std::int64_t lanes = hn::MaxLanes(bytes);
constexpr std::int64_t page = 4096;

template <class Work>
void share(std::int64_t count, int threads, const Work& work) {
  const std::int64_t each = count / threads / page * page;
  if (each == 0) return;
  if (threads == 1) return work(0, each);
#pragma omp parallel for num_threads(threads)
  for (int thread = 0; thread < threads; ++thread) work(thread * each, each);
}

/// Memory serves several streams faster than one. `ahead` is how many bytes to prefetch in each.
template <int streams, int ahead>
void read_bytes(std::span<const std::byte> from, int threads) {
  share(std::ssize(from), threads, [from](std::int64_t start, std::int64_t length) {
    constexpr std::int64_t line = 64;
    const auto* const first = reinterpret_cast<const std::uint8_t*>(from.data()) + start;
    const std::int64_t part = length / streams;
    auto seen = hn::Zero(bytes);
    for (const auto* at = first; at < first + part; at += line) {
      auto lines = hn::Zero(bytes);
      for (int stream = 0; stream < streams; ++stream) {
        if constexpr (ahead > 0) hwy::Prefetch(at + stream * part + ahead);
        for (std::int64_t i = 0; i < line; i += lanes)
          lines = lines | hn::LoadU(bytes, at + stream * part + i);
      }
      seen = seen | lines;
    }
    benchmark::DoNotOptimize(hn::AllTrue(bytes, seen == hn::Zero(bytes)));
  });
}

}  // namespace

std::span<const ReadBytes> ways_to_read() {
  static constexpr std::array<ReadBytes, 4> ways{read_bytes<2, 0>, read_bytes<4, 0>, read_bytes<4, 1024>,
                                                 read_bytes<8, 0>};
  return ways;
}

void copy_bytes(std::span<const std::byte> from, std::byte* to, int threads) {
  const bool outgrows_cache = from.size() >= std::size_t{16} << 20U;
  share(std::ssize(from), threads, [=](std::int64_t start, std::int64_t length) {
    const auto* const source = reinterpret_cast<const std::uint8_t*>(from.data()) + start;
    auto* const target = reinterpret_cast<std::uint8_t*>(to) + start;
    if (!outgrows_cache) return static_cast<void>(std::memcpy(target, source, length));
    for (std::int64_t i = 0; i < length; i += lanes)
      hn::Stream(hn::Load(bytes, source + i), bytes, target + i);
    hwy::FlushStream();
  });
}

}  // namespace bench
