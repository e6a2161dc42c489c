#pragma once

// An array whose elements lie on several processes. The core only knows enough to hand its ops to opx::mpi.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "opx/execute.hpp"

namespace opx {

/// An op that has a sharded operand or `out`, in the terms of `execute`.
struct ShardedCall {
  std::string_view op;
  std::string_view op_class;
  std::vector<Array> operands;
  /// Without `out`.
  Attributes attributes;
  Array out;
  Site site;
  /// Runs it on one rank's parts.
  std::function<Array(const std::vector<Array>& operands, const Array& out)> on_parts;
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

/// It has the whole shape, and no elements.
OPX_API Array make_sharded(Shard shard);
/// Null for any other array, and for a handle to nothing.
OPX_API const Shard* shard_of(const Array& array);

/// So that a process with no sharded array pays one test for each op.
inline constinit std::atomic<bool> has_shards{false};

inline constexpr const char* sharded_problem =
    "the array is sharded, and this isn't done across ranks.\nUse mpi::gather for all of it, or "
    "mpi::with_rows(x, f(mpi::local(x))) to work on each rank's rows.";

}  // namespace opx
