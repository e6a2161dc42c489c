#include "backends/cpu/indexing/join_rows.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>

#include "backends/cpu/map/span_runner.hpp"
#include "backends/cpu/runtime/threads.hpp"
#include "backends/cpu/runtime/tiles.hpp"
#include "support/arithmetic.hpp"

namespace opx::cpu {
namespace {

/// A tile of the result fits L1, unless that leaves each part too little to be worth a call.
constexpr std::int64_t joined_tile_bytes = 8192;
constexpr std::int64_t least_joined_bytes_of_part = 1024;

void stream_bytes(const std::byte* from, std::byte* to, std::int64_t bytes) {
  const auto past = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(to) % max_vector_bytes);
  const std::int64_t head = std::min(bytes, (max_vector_bytes - past) % max_vector_bytes);
  std::memcpy(to, from, static_cast<std::size_t>(head));
  if (head < bytes)
    copy_kernel(DType::u8)({.x = from + head, .z = to + head, .count = bytes - head, .stream = true});
}

}  // namespace

bool joins_by_rows(std::int64_t rows, std::int64_t row_bytes) {
  return rows > 1 && row_bytes <= joined_tile_bytes;
}

void join_rows(std::span<const JoinedPart> parts, const View& z, std::int64_t rows, int threads) {
  const std::int64_t size = size_of(z.dtype);
  std::int64_t pitch = 0;
  for (const JoinedPart& part : parts) pitch += part.width;
  const std::int64_t tile_rows =
      divide_up(std::max<std::int64_t>(joined_tile_bytes, std::ssize(parts) * least_joined_bytes_of_part),
                pitch * size);
  const Team team(Team::worth(rows * pitch, threads));
  const bool streams = rows * pitch * size >= least_streamed_bytes;
  team.for_each_range(rows, [&](std::int64_t begin, std::int64_t end) {
    // Streaming stores must fill whole lines, so such a tile is put together in the cache.
    std::byte* const staged = streams ? scratch(Scratch::z_tile, tile_rows * pitch * size) : nullptr;
    for (std::int64_t row = begin; row < end; row += tile_rows) {
      const std::int64_t count = std::min(tile_rows, end - row);
      std::byte* const home = address_of(z) + row * pitch * size;
      std::byte* to = streams ? staged : home;
      for (const JoinedPart& part : parts) {
        copy_block(address_of(part.view) + row * part.width * size, {part.width, 1}, to, {pitch, 1}, count,
                   part.width, size);
        to += part.width * size;
      }
      if (streams) stream_bytes(staged, home, count * pitch * size);
    }
    if (streams) hwy::FlushStream();
  });
}

}  // namespace opx::cpu
