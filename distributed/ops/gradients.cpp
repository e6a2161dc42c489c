// The ranks' gradients are summed either densely or as encoded steps.

#include <limits>
#include <numeric>

#include "array/elements/dtypes.hpp"
#include "distributed/ops/rows.hpp"
#include "distributed/ops/sums.hpp"

namespace opx::mpi {
namespace {

void describe_gradient(const char* asked, const Array& x, DTypeSet allowed, Topic& topic, const Site& site) {
  topic.dtype = x.dtype();
  topic.details = describe(x);
  const std::string call = fmt::format("{}({})", asked, topic.details);
  if (is_sharded(x))
    refuse<ConfigError>(call, site, "the array is sharded. Pass each rank's own, plain one.");
  if (!allowed.has(x.dtype())) refuse<DTypeError>(call, site, "it takes floats. Convert it with astype.");
}

EncodedGradient encoded(const Array& x, const Scalar& threshold, Encoding encoding, const Site& site) {
  if (encoding == Encoding::threshold) return encode_threshold(x, threshold, {}, site);
  return encoding == Encoding::bitmap ? encode_bitmap(x, threshold, site)
                                      : encode_gradient(x, threshold, site);
}

}  // namespace

Array sum_over_ranks(const Communicator& communicator, const Array& x, Site site) {
  const auto partial = [&](Offer& offer) {
    describe_gradient("mpi::sum_over_ranks", x, dtypes::inexact, offer.topic, site);
    // If the program wrote the array itself, no op has checked it.
    const bool is_checked =
        is_watching() && panic_options().on != PanicOn::new_values && !is_skipped(offer.topic.op);
    return is_checked ? check(x, "the operand of sum_over_ranks", site) : x;
  };
  const auto finish = [&](Array sum, const Collective& collective) {
    if (sum.dtype() != x.dtype()) {
      const Unobserved unobserved;
      sum = sum.astype(x.dtype());
    }
    collective.check_merged(sum);
    return sum;
  };
  const auto downscaled = [&] { return widened(x) * downscale_for(x.dtype()); };
  return sum_across(*group_of(communicator), "mpi.sum_over_ranks", site, {partial, downscaled}, finish);
}

ExchangedGradient exchange_gradient(const Communicator& communicator, const Array& residual,
                                    const Scalar& threshold, const ExchangeOptions& options, Site site) {
  Group& group = *group_of(communicator);
  Array rest;
  Array message;
  Array sum;
  Collective collective(group, "mpi.exchange_gradient", site, [&](Offer& offer) {
    describe_gradient("mpi::exchange_gradient", residual, dtypes::floats, offer.topic, site);
    residual.assign(residual, site);  // This refuses a residual that can't be written.
    // The copy keeps the residual whole if another rank fails, and is row-major on every rank.
    rest = residual.copy(Order::c, site);
    message = dense_on_host(encoded(rest, threshold, options.encoding, site).message);
    sum = zeros_like(rest, site);
    offer.rule = Merge::add_integers;
    offer.words.resize(group.size);
    offer.words[group.rank] = message.size();
  });
  const PackedPartials& sizes = collective.words();
  const auto total = static_cast<std::int64_t>(std::reduce(sizes.begin(), sizes.end()));
  if (total > std::numeric_limits<int>::max())
    refuse<ShapeError>(
        "mpi::exchange_gradient", site,
        "MPI counts in 31 bits, and the messages are too long. Exchange slices, or use sum_over_ranks.");
  const std::vector<int> counts(sizes.begin(), sizes.end());
  std::vector<int> starts(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
  Array all;
  collective.confirm([&] { all = empty({total}, {.dtype = DType::i32, .device = Device::cpu()}, site); });
  const std::int64_t sent_bytes = message.size() * size_of(DType::i32);
  collective.transfer(sent_bytes, [&](MPI_Comm ours, MPI_Request* request) {
    MPI_Iallgatherv(state_of(message).address(), counts[group.rank], MPI_INT32_T, state_of(all).address(),
                    counts.data(), starts.data(), MPI_INT32_T, ours, request);
  });
  residual.assign(rest, site);
  const Array messages = all.to(sum.device(), site);
  for (int rank = 0; rank < group.size; ++rank)
    decode_gradient(messages.slice(0, {starts[rank], starts[rank] + counts[rank]}), sum, site);
  return {sum, sent_bytes};
}

}  // namespace opx::mpi
