#include <limits>
#include <numeric>

#include "array/elements/dtypes.hpp"
#include "distributed/ops/rows.hpp"

namespace opx::mpi {
namespace {

Dims with_extent(Dims shape, std::size_t axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

void check_shardable(const char* asked, const Array& x, const Site& site) {
  const std::string call = fmt::format("{}({})", asked, describe(x));
  if (!x.has_value())
    refuse<ScopeError>(call, site, "the array is a handle to nothing. For no rows, pass an empty array.");
  if (is_sharded(x)) refuse<ConfigError>(call, site, "the array is sharded already. Pass a plain one.");
  if (x.dtype() == DType::utf8) refuse<DTypeError>(call, site, "text isn't sharded. Pass numbers.");
  if (x.rank() == 0) refuse<ShapeError>(call, site, "it has no rows. Reshape it to {1}.");
}

void check_root(const char* asked, int root, const Group& group, const Site& site) {
  if (root < 0 || root >= group.size)
    refuse<ConfigError>(asked, site, fmt::format("root is {}. Use 0 to {}.", root, group.size - 1));
}

/// The rows that each rank has of a row-major array, as MPI counts them.
struct Runs {
  Runs(const char* asked, const Rows& rows, DType dtype, const Dims& shape, const Site& site)
      : row_bytes(std::accumulate(shape.begin() + 1, shape.end(), size_of(dtype), std::multiplies())) {
    if (std::max(row_bytes, rows.extent()) > std::numeric_limits<int>::max())
      refuse<ShapeError>(
          asked, site,
          "MPI counts the rows, and a row's bytes, in 31 bits. Move it in slices of columns, or load it.");
    for (int rank = 0; rank < rows.group->size; ++rank) {
      starts.push_back(row_bytes > 0 ? static_cast<int>(rows.starts[rank]) : 0);
      counts.push_back(row_bytes > 0 ? static_cast<int>(rows.starts[rank + 1] - rows.starts[rank]) : 0);
    }
  }

  std::int64_t row_bytes;
  std::vector<int> starts;
  std::vector<int> counts;
};

Array host_array(DType dtype, const Dims& shape, const Site& site) {
  return empty(shape, {.dtype = dtype, .device = Device::cpu()}, site);
}

/// Swaps `axis` with the first axis, so a second call undoes it.
Array with_axis_first(const Array& x, std::size_t axis) {
  std::vector<std::int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[0], axes[axis]);
  return x.permute(axes);
}

}  // namespace

Array load(const Communicator& communicator, const std::filesystem::path& path, Site site) {
  const std::shared_ptr<Group>& group = group_of(communicator);
  LoadedRows loaded;
  const Collective collective(*group, "mpi.load", site, [&](Offer& offer) {
    loaded = load_rows(path, group->rank, group->size, site);
    offer.topic.dtype = loaded.rows.dtype();
    offer.topic.details =
        to_string(loaded.rows.dtype()) + to_string(with_extent(loaded.rows.shape(), 0, loaded.total));
  });
  return make_sharded({loaded.rows, 0, Rows::even(group, loaded.total)});
}

Array scatter(const Communicator& communicator, const Array& whole, const ScatterOptions& options,
              Site site) {
  const std::shared_ptr<Group>& group = group_of(communicator);
  Array dense;
  Collective collective(*group, "mpi.scatter", site, [&](Offer& offer) {
    offer.topic.details = fmt::format("root {}", options.root);
    check_root("mpi::scatter", options.root, *group, site);
    // The root's dtype, rank and extents are the greatest, since the others say 0.
    offer.rule = Merge::greatest;
    if (group->rank == options.root) {
      check_shardable("mpi::scatter", whole, site);
      dense = dense_on_host(whole);
      offer.words = {static_cast<Word>(whole.dtype()), whole.shape().size()};
      offer.words.insert(offer.words.end(), whole.shape().begin(), whole.shape().end());
    }
    offer.words.resize(2 + max_rank);
  });
  const PackedPartials& told = collective.words();
  const auto dtype = static_cast<DType>(told[0]);
  const Dims shape(
      std::vector<std::int64_t>(told.begin() + 2, told.begin() + 2 + static_cast<std::ptrdiff_t>(told[1])));
  const std::shared_ptr<const Rows> rows = Rows::even(group, shape[0]);
  const Runs runs("mpi::scatter", *rows, dtype, shape, site);
  Array part;
  collective.confirm([&] { part = host_array(dtype, with_extent(shape, 0, rows->count()), site); });
  const Records row(static_cast<int>(std::max<std::int64_t>(runs.row_bytes, 1)));
  collective.transfer(dense.has_value() ? (shape[0] - rows->count()) * runs.row_bytes : 0,
                      [&](MPI_Comm ours, MPI_Request* request) {
                        MPI_Iscatterv(dense.has_value() ? state_of(dense).address() : nullptr,
                                      runs.counts.data(), runs.starts.data(), row.type,
                                      state_of(part).address(), runs.counts[group->rank], row.type,
                                      options.root, ours, request);
                      });
  return make_sharded({part.to(default_device(), site), 0, rows});
}

Array from_rows(const Communicator& communicator, const Array& rows, Site site) {
  const std::shared_ptr<Group>& group = group_of(communicator);
  const Collective collective(*group, "mpi.from_rows", site, [&](Offer& offer) {
    check_shardable("mpi::from_rows", rows, site);
    const Dims each(std::vector(rows.shape().begin() + 1, rows.shape().end()));
    offer.topic.dtype = rows.dtype();
    offer.topic.details = fmt::format("rows of {}{}", to_string(rows.dtype()), to_string(each));
    offer.rule = Merge::add_integers;
    offer.words.resize(group->size);
    offer.words[group->rank] = rows.shape()[0];
  });
  std::vector<std::int64_t> starts(group->size + 1);
  std::partial_sum(collective.words().begin(), collective.words().end(), starts.begin() + 1);
  return make_sharded({rows, 0, std::make_shared<const Rows>(group, std::move(starts))});
}

Array with_rows(const Array& model, const Array& part, Site site) {
  const Shard& shard = shard_for("mpi::with_rows", model, site);
  check_shardable("mpi::with_rows", part, site);
  if (part.shape().size() <= shard.axis || part.shape()[shard.axis] != rows_of(shard).count()) {
    refuse<ShapeError>(fmt::format("mpi::with_rows({}, {})", describe(model), describe(part)), site,
                       fmt::format("this rank has {} along axis {}. Pass a part of as many.",
                                   rows_of(shard).count(), shard.axis));
  }
  return make_sharded({part, shard.axis, shard.partition});
}

bool is_sharded(const Array& x) { return shard_of(x) != nullptr; }

Array local(const Array& x, Site site) { return shard_for("mpi::local", x, site).part; }

std::int64_t first_row(const Array& x, Site site) {
  return rows_of(shard_for("mpi::first_row", x, site)).first();
}

Array gather(const Array& x, const GatherOptions& options, Site site) {
  const Shard& shard = shard_for("mpi::gather", x, site);
  const Rows& rows = rows_of(shard);
  const int rank = rows.group->rank;
  Array own;
  Array whole;
  std::optional<Runs> runs;
  Collective collective(*rows.group, "mpi.gather", site, [&](Offer& offer) {
    offer.topic.dtype = x.dtype();
    offer.topic.rows = rows.fingerprint;
    offer.topic.details = fmt::format("{} by axis {}, to {}", describe(x), shard.axis,
                                      options.root ? fmt::format("rank {}", *options.root) : "all");
    check_root("mpi::gather", options.root.value_or(0), *rows.group, site);
    own = dense_on_host(with_axis_first(shard.part, shard.axis));
    runs.emplace("mpi::gather", rows, own.dtype(), own.shape(), site);
    if (options.root.value_or(rank) == rank)
      whole = host_array(own.dtype(), with_extent(own.shape(), 0, rows.extent()), site);
  });
  const Records row(static_cast<int>(std::max<std::int64_t>(runs->row_bytes, 1)));
  collective.transfer(options.root == rank ? 0 : rows.count() * runs->row_bytes,
                      [&](MPI_Comm ours, MPI_Request* request) {
                        const std::byte* const from = state_of(own).address();
                        std::byte* const to = whole.has_value() ? state_of(whole).address() : nullptr;
                        if (options.root) {
                          MPI_Igatherv(from, runs->counts[rank], row.type, to, runs->counts.data(),
                                       runs->starts.data(), row.type, *options.root, ours, request);
                        } else {
                          MPI_Iallgatherv(from, runs->counts[rank], row.type, to, runs->counts.data(),
                                          runs->starts.data(), row.type, ours, request);
                        }
                      });
  return whole.has_value() ? with_axis_first(whole.to(shard.part.device(), site), shard.axis) : Array();
}

}  // namespace opx::mpi
