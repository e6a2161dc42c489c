#pragma once

#include <memory>
#include <vector>

#include "array/refusal.hpp"
#include "array/shard.hpp"
#include "distributed/communication/collective.hpp"

namespace opx::mpi {

/// Each rank has one run of rows, in the order of the ranks.
class Rows final : public Partition {
 public:
  /// Rank r has those from `starts[r]` to `starts[r + 1]`.
  Rows(std::shared_ptr<Group> ranks, std::vector<std::int64_t> all_starts);
  static std::shared_ptr<const Rows> even(const std::shared_ptr<Group>& group, std::int64_t total);

  [[nodiscard]] std::int64_t extent() const override { return starts.back(); }
  [[nodiscard]] Array run(const ShardedCall& call) const override;

  [[nodiscard]] std::int64_t first() const { return starts[group->rank]; }
  [[nodiscard]] std::int64_t count() const { return starts[group->rank + 1] - first(); }
  /// This rank's rows of a plain array.
  [[nodiscard]] Array own(const Array& whole, std::size_t axis) const;

  std::shared_ptr<Group> group;
  std::vector<std::int64_t> starts;
  /// A hash of those.
  std::uint64_t fingerprint = 0;
};

inline const Rows& rows_of(const Shard& shard) { return static_cast<const Rows&>(*shard.partition); }
/// Refuses any other array.
const Shard& shard_for(const char* asked, const Array& x, const Site& site);

/// As in "f32[178, 13] by axis 0, axes [0]".
std::string details_of(const ShardedCall& call);

Topic topic_of(const ShardedCall& call, const Rows& rows);

template <class ErrorType>
[[noreturn]] void refuse_call(const ShardedCall& call, std::string_view problem) {
  refuse<ErrorType>(fmt::format("{}({})", call.op, details_of(call)), call.site, problem);
}

/// Refuses two arrays of which a rank has different rows.
void check_same_rows(const ShardedCall& call, const Shard& one, const Shard& other);

/// Runs the call on these parts. The result is sharded as `model` is, along the axis that so many follow.
Array run_on_parts(const ShardedCall& call, const std::vector<Array>& parts, const Shard& model,
                   std::size_t axes_after);

/// Checks a plain `out`, if there is one, before anything is sent.
void check_plain_out(const ShardedCall& call, DType dtype, const Dims& shape);

Array run_elementwise(const ShardedCall& call);
/// For the ops that take `axes`, and for iamax and iamin.
Array run_along_axes(const ShardedCall& call);
Array run_gemm(const ShardedCall& call);
Array run_gemv(const ShardedCall& call);
Array run_dot(const ShardedCall& call);
Array run_syrk(const ShardedCall& call);
Array run_trsm(const ShardedCall& call);

}  // namespace opx::mpi
