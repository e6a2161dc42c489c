#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "array/refusal.hpp"
#include "array/shard.hpp"
#include "distributed/communication/collective.hpp"

namespace opx::mpi {

/// Each rank has one run of rows, in the order of the ranks.
class Rows final : public Partition {
 public:
  /// Rank r has the rows from `starts[r]` up to `starts[r + 1]`.
  Rows(std::shared_ptr<Group> ranks, std::vector<std::int64_t> all_starts);
  static std::shared_ptr<const Rows> even(const std::shared_ptr<Group>& group, std::int64_t total);

  [[nodiscard]] std::int64_t extent() const override { return starts.back(); }
  [[nodiscard]] Array run(const ShardedCall& call) const override;

  [[nodiscard]] std::int64_t first() const { return starts[group->rank]; }
  [[nodiscard]] std::int64_t count() const { return starts[group->rank + 1] - first(); }
  /// Returns this rank's rows of a plain array.
  [[nodiscard]] Array own(const Array& whole, std::size_t axis) const;

  std::shared_ptr<Group> group;
  std::vector<std::int64_t> starts;
  /// A hash of `starts`.
  std::uint64_t fingerprint = 0;
};

inline const Rows& rows_of(const Shard& shard) { return static_cast<const Rows&>(*shard.partition); }
inline std::size_t axes_after(const Shard& shard) { return shard.part.shape().size() - 1 - shard.axis; }
/// Refuses an array that isn't sharded.
const Shard& shard_for(const char* asked, const Array& x, const Site& site);

/// Returns a text such as "f32[178, 13] by axis 0, axes [0]".
std::string details_of(const ShardedCall& call);

Topic topic_of(const ShardedCall& call, const Rows& rows);

template <class ErrorType>
[[noreturn]] void refuse_call(const ShardedCall& call, std::string_view problem) {
  refuse<ErrorType>(fmt::format("{}({})", call.op, details_of(call)), call.site, problem);
}

/// Refuses a call that would work along the sharded axis.
[[noreturn]] void refuse_sharded_axis(const ShardedCall& call);

/// Returns the shard of the first sharded operand. Refuses a call in which only `out` is sharded.
const Shard& first_shard_of(const ShardedCall& call);

/// Returns the option `axis` as one of `rank` axes, or nothing if it wasn't given.
std::optional<std::size_t> axis_option(const ShardedCall& call, std::size_t rank);

/// Returns this rank's part of an operand, in which `after` axes follow the one that has `model`'s rows. A
/// plain operand is broadcast along that axis, or has all of its rows.
Array part_for(const ShardedCall& call, const Array& operand, const Shard& model, std::size_t after);

/// Refuses two arrays whose rows are divided differently among the ranks.
void check_same_rows(const ShardedCall& call, const Shard& one, const Shard& other);

/// Runs the call on the parts. The result has `model`'s rows along `axis`, which may count from the end.
Array run_sharded_along(const ShardedCall& call, const std::vector<Array>& parts, const Shard& model,
                        std::int64_t axis);
/// Does the same for a result that has `after` axes after its sharded one.
inline Array run_on_parts(const ShardedCall& call, const std::vector<Array>& parts, const Shard& model,
                          std::size_t after) {
  return run_sharded_along(call, parts, model, -1 - static_cast<std::int64_t>(after));
}

/// Checks a plain `out`, if there is one, before anything is sent.
void check_plain_out(const ShardedCall& call, DType dtype, const Dims& shape);

Array run_elementwise(const ShardedCall& call);
/// Runs an op that takes `axes`, or iamax or iamin.
Array run_along_axes(const ShardedCall& call);
Array run_along_axis(const ShardedCall& call);
Array run_by_item(const ShardedCall& call);
Array run_take(const ShardedCall& call);
Array run_scatter_add(const ShardedCall& call);
Array run_pad(const ShardedCall& call);
Array run_tile(const ShardedCall& call);
Array run_gemm(const ShardedCall& call);
Array run_gemv(const ShardedCall& call);
Array run_dot(const ShardedCall& call);
Array run_syrk(const ShardedCall& call);
Array run_trsm(const ShardedCall& call);

}  // namespace opx::mpi
