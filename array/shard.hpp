#pragma once

// A sharded array's elements lie on several processes. The core only hands its ops to opx::mpi.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "opx/execute.hpp"

namespace opx {

/// How an op takes sharded arrays.
enum class Sharding : std::uint8_t {
  refused,
  by_element,
  /// It works along the axes of its option `axes`.
  along_axes,
  /// It works along the axis of its option `axis`, and keeps the others. The operands broadcast along those.
  along_axis,
  /// It works on each item of a batch, as `Items` tells. The batch axes broadcast, and lead every result.
  by_item,
  // Each of the rest is the rule of one op.
  take,
  scatter_add,
  pad,
  tile,
  gemm,
  gemv,
  dot,
  syrk,
  trsm,
};

/// The items that an op works on. By default they are matrices.
struct Items {
  /// This is the rank of an operand that has no batch axes, such as a table or a weight.
  static constexpr std::uint8_t whole = 255;

  /// For each operand, and then for `option`, the number of last axes that make an item.
  std::array<std::uint8_t, 4> ranks{2, 2, 2, 2};
  /// The name of an option whose array has batch axes too.
  const char* option = nullptr;
};

/// What the ranks' partial results are, where an op reduces the sharded axis.
enum class Merging : std::uint8_t {
  /// The op isn't done along that axis.
  none,
  sum,
  /// A sum whose terms may cancel.
  signed_sum,
  product,
  mean,
  nan_mean,
  norm2,
  norm_p,
  log_entropy,
  log_sum_exp,
  variance,
  deviation,
  greatest,
  least,
  place_of_greatest,
  place_of_least,
  first_match,
  last_match,
};

/// An op that has a sharded operand or `out`, in the terms of `execute`.
struct ShardedCall {
  std::string_view op;
  Sharding sharding;
  Merging merging = Merging::none;
  /// The elements are compared by their magnitudes.
  bool by_magnitude = false;
  Items items{};
  /// The array of `items.option` comes last, if it was given.
  std::vector<Array> operands{};
  /// The op's options, without `out`.
  Attributes attributes{};
  Array out;
  Site site;
  /// Runs the op on one rank's parts.
  std::function<Array(const std::vector<Array>& operands, const Array& out)> on_parts{};
};

/// How one axis is shared out among ranks.
class Partition {
 public:
  Partition() = default;
  Partition(const Partition&) = delete;
  Partition& operator=(const Partition&) = delete;
  virtual ~Partition() = default;

  [[nodiscard]] virtual std::int64_t extent() const = 0;
  [[nodiscard]] virtual Array run(const ShardedCall& call) const = 0;
};

struct Shard {
  /// This rank's part.
  Array part;
  std::size_t axis;
  std::shared_ptr<const Partition> partition;
};

/// Returns an array that has the whole shape and no elements of its own.
OPX_API Array make_sharded(Shard shard);
/// Returns null if the array isn't sharded, or is a null handle.
OPX_API const Shard* shard_of(const Array& array);

/// This flag lets a process with no sharded array pay only one test for each op.
inline constinit std::atomic<bool> has_shards{false};

inline constexpr const char* sharded_problem =
    "the array is sharded, and this isn't done across ranks.\nUse mpi::gather for all of it, or "
    "mpi::with_rows(x, f(mpi::local(x))) to work on each rank's rows.";

/// Returns `function(x)`. A sharded x gives the function this rank's part, and the result is sharded alike.
template <class Function>
Array map_local_elements(const Array& x, const Function& function) {
  const Shard* const shard = shard_of(x);
  return shard != nullptr ? make_sharded({function(shard->part), shard->axis, shard->partition})
                          : function(x);
}

}  // namespace opx
