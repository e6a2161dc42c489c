#include "backends/cuda/runtime/pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <exception>
#include <utility>

#include "support/arithmetic.hpp"

namespace opx::cuda {
namespace {

/// Each doubling has eight sizes, so that nearly equal arrays share blocks. The cap on the step limits waste.
std::size_t block_size(std::size_t wanted) {
  constexpr std::size_t least_step = 512;
  constexpr std::size_t greatest_step = std::size_t{2} << 20U;
  return round_up(std::max<std::size_t>(wanted, 1),
                  std::clamp(std::bit_floor(wanted) / 8, least_step, greatest_step));
}

}  // namespace

Pool::Pool(Streams& streams) : streams_(streams) {
  total_bytes_ = use().total;
  statistics.limit_bytes = total_bytes_ / 2;
}

Block Pool::take(std::size_t wanted) {
  const std::size_t bytes = block_size(wanted);
  std::optional<Block> block = reuse(bytes);
  ++(block ? statistics.hits : statistics.misses);
  try {
    if (bytes > total_bytes_) throw OutOfDeviceMemory("", "");
    if (!block) freeing_idle_memory([&] { block = allocate(bytes); });
  } catch (const OutOfDeviceMemory&) {
    throw OutOfDeviceMemory(
        fmt::format("the GPU is out of memory: the op needs {} more bytes. ", wanted),
        fmt::format(
            "Of the device's {} bytes, {} are free, and opx holds {}. Free other arrays, or work in pieces.",
            total_bytes_, use().free, used_bytes_));
  }
  used_bytes_ += bytes;
  return std::move(*block);
}

void Pool::give_back(Block block) noexcept {
  const std::size_t bytes = block.bytes;
  used_bytes_ -= bytes;
  try {
    const bool could_be_kept = bytes <= statistics.limit_bytes;
    idle_[bytes].push_back({std::move(block), could_be_kept ? ++clock_ : 0});
    statistics.held_bytes += bytes;
    shrink_to(statistics.limit_bytes);
  } catch (const std::exception&) {
    // The device has failed or the driver has shut down. The next op says so, if there is one.
  }
}

void Pool::release_idle() {
  shrink_to(0);
  driver().synchronize_stream(streams_.current()->stream);
}

MemoryUse Pool::use() const {
  MemoryUse use{.used = used_bytes_, .idle = statistics.held_bytes};
  driver().memory_info(&use.free, &use.total);
  return use;
}

// Allocating is better than waiting for another stream, until several idle blocks would all need a wait.
std::optional<Block> Pool::reuse(std::size_t bytes) {
  constexpr std::ptrdiff_t most_passed_over = 8;
  const auto found = idle_.find(bytes);
  if (found == idle_.end()) return std::nullopt;
  std::deque<Idle>& blocks = found->second;
  const auto last = blocks.rbegin() + std::min(most_passed_over, std::ssize(blocks));
  const auto chosen = std::find_if(blocks.rbegin(), last,
                                   [&](const Idle& idle) { return !streams_.would_wait(idle.block.users); });
  if (chosen == blocks.rend()) return std::nullopt;
  streams_.write(chosen->block.users);
  Block block = std::move(chosen->block);
  blocks.erase(std::next(chosen).base());
  statistics.held_bytes -= bytes;
  return block;
}

Block Pool::allocate(std::size_t bytes) {
  Block block{.bytes = bytes};
  driver().allocate_async(&block.address, bytes, streams_.current()->stream);
  streams_.write(block.users);
  return block;
}

void Pool::shrink_to(std::size_t bytes) {
  while (statistics.held_bytes > bytes) {
    std::erase_if(idle_, [](const auto& sized) { return sized.second.empty(); });
    std::deque<Idle>& oldest =
        std::min_element(idle_.begin(), idle_.end(), [](const auto& left, const auto& right) {
          return left.second.front().since < right.second.front().since;
        })->second;
    Block block = std::move(oldest.front().block);
    oldest.pop_front();
    statistics.held_bytes -= block.bytes;
    streams_.write(block.users);
    driver().free_async(block.address, streams_.current()->stream);
  }
}

}  // namespace opx::cuda
