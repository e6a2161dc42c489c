#include "io/safetensors/shared_blocks.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "array/buffer.hpp"
#include "array/state.hpp"
#include "support/arithmetic.hpp"

namespace opx::io {

std::vector<Array> arrays_in_shared_blocks(const std::vector<TensorEntry>& tensors,
                                           const std::vector<bool>& is_wanted) {
  constexpr std::size_t mebibyte = std::size_t{1} << 20U;
  // A program that converts the weights often keeps the biases, and those shouldn't keep blocks alive.
  constexpr std::size_t least_shared = mebibyte / 16;
  constexpr std::size_t most_shared = 16 * mebibyte;
  constexpr std::size_t full_block = 32 * mebibyte;
  constexpr std::size_t huge_page_bytes = 2 * mebibyte;
  constexpr std::size_t alignment = 64;

  std::vector<Array> arrays(tensors.size());
  // Each member of the next block is a tensor's index and its offset.
  std::vector<std::pair<std::size_t, std::size_t>> members;
  std::size_t used = 0;
  const auto allocate_block = [&] {
    // A buffer gets huge pages only if it has room for two.
    const std::shared_ptr<Buffer> block =
        allocate_host_buffer(std::max(round_up(used, huge_page_bytes), 2 * huge_page_bytes));
    for (const auto& [i, offset] : members) {
      const TensorEntry& tensor = tensors[i];
      std::shared_ptr<Buffer> piece = piece_of_host_buffer(block, offset);
      piece->account(static_cast<std::int64_t>(tensor.end - tensor.begin), nullptr);
      arrays[i] = make_array(std::move(piece), *dtype_of_safetensors(tensor.type),
                             dense_layout(tensor.shape, Order::c));
    }
    members.clear();
    used = 0;
  };
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::size_t bytes = tensors[i].end - tensors[i].begin;
    if (!is_wanted[i] || bytes < least_shared || bytes >= most_shared) continue;
    members.emplace_back(i, used);
    used += round_up(bytes, alignment);
    if (used >= full_block) allocate_block();
  }
  if (members.size() > 1 && used >= mebibyte) allocate_block();
  return arrays;
}

}  // namespace opx::io
