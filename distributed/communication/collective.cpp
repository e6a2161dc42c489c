#include "distributed/communication/collective.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "array/elements/dtypes.hpp"
#include "array/refusal.hpp"
#include "executioner/config/settings.hpp"

namespace opx::mpi {
namespace {

template <Merge rule>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI's own signature.
void merge_by(void* earlier, void* later, int* count, MPI_Datatype* /*type*/) {
  const std::size_t words = *count * record_words(rule);
  merge_records(rule, {static_cast<const Word*>(earlier), words}, {static_cast<Word*>(later), words});
}

template <std::size_t... rules>
constexpr auto all_merges(std::index_sequence<rules...> /*all*/) {
  return std::array{merge_by<static_cast<Merge>(rules)>...};
}

constexpr auto merge_functions =
    all_merges(std::make_index_sequence<static_cast<std::size_t>(Merge::moments) + 1>());

std::exception_ptr failure_of(const std::function<void()>& step) try {
  step();
  return nullptr;
} catch (const std::exception&) {
  return std::current_exception();
}

class WaitTimer {
 public:
  explicit WaitTimer(Traffic& traffic) : traffic_(traffic) {}
  WaitTimer(const WaitTimer&) = delete;
  WaitTimer& operator=(const WaitTimer&) = delete;
  ~WaitTimer() {
    traffic_.wait_ns += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  Traffic& traffic_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

Collective::Collective(Group& group, std::string op, const Site& site,
                       const std::function<void(Offer&)>& prepare)
    : group_(group), site_(site), offer_{{std::move(op)}} {
  if (group.communicator == MPI_COMM_NULL || ThisRank::get().is_forked_child())
    refuse<ScopeError>(offer_.topic.op, site,
                       "its communicator was freed, MPI has ended, or this is a forked child. Gather the "
                       "array before that.");
  require_mpi_thread(offer_.topic.op, site);
  const std::exception_ptr error = failure_of([&] {
    prepare(offer_);
    synchronize(site);  // A GPU's panic may not have arrived yet, even if the mode has changed since.
    check_mpi_count(offer_.words.size(), offer_.topic.op, site);
  });
  Header own;
  own.first = Claim(offer_.topic, group_.rank, site_);
  own.rule = offer_.rule;
  own.flags = offer_.non_finites;
  const bool fits = offer_.words.size() <= own.words.size();
  own.word_count = static_cast<std::uint16_t>(fits ? offer_.words.size() : 0);
  std::copy_n(offer_.words.begin(), own.word_count, own.words.begin());
  const Header all = agree(own, error);
  offer_.non_finites = all.flags;
  std::copy_n(all.words.begin(), own.word_count, offer_.words.begin());
  if (!fits) merge_words();
}

Collective::~Collective() { ThisRank::get().comm_stats.record(site_, offer_.topic.op, traffic_); }

Header Collective::agree(const Header& own, const std::exception_ptr& error) {
  ThisRank& self = ThisRank::get();
  Round round(group_, own, self.take_held(), error);
  transfer(sizeof(Header), [&](MPI_Comm /*ours*/, MPI_Request* request) { *request = round.request; });
  const std::exception_ptr remote_error = round.conclude();
  self.all_have_failed = remote_error || round.header.dissent.rank >= 0;
  if (remote_error) std::rethrow_exception(remote_error);
  if (round.header.dissent.rank >= 0) refuse_dissent(round.header);
  return round.header;
}

void Collective::confirm(const std::function<void()>& step) {
  Header own;
  own.first = Claim(offer_.topic, group_.rank, site_);
  agree(own, failure_of(step));
}

void Collective::merge_words() {
  const std::size_t each = record_words(offer_.rule);
  const Records records(static_cast<int>(each * sizeof(Word)),
                        merge_functions.at(static_cast<std::size_t>(offer_.rule)));
  transfer(std::ssize(offer_.words) * std::int64_t{sizeof(Word)}, [&](MPI_Comm ours, MPI_Request* request) {
    MPI_Iallreduce(MPI_IN_PLACE, offer_.words.data(), static_cast<int>(offer_.words.size() / each),
                   records.type, records.op, ours, request);
  });
}

void Collective::refuse_dissent(const Header& header) const {
  const Claim& one = header.first;
  const Claim& other = header.dissent;
  const std::string problem = fmt::format(
      "the ranks disagree.\n  rank {} {}\n  rank {} {}\n"
      "Every rank must make the same collective calls, on the same arrays, in the same order.",
      one.rank, one.text.data(), other.rank, other.text.data());
  if (one.op != other.op) refuse<ConfigError>(offer_.topic.op, site_, problem);
  if (one.dtype != other.dtype) refuse<DTypeError>(offer_.topic.op, site_, problem);
  refuse<ShapeError>(offer_.topic.op, site_, problem);
}

void Collective::transfer(std::int64_t sent_bytes, const std::function<void(MPI_Comm, MPI_Request*)>& start) {
  const WaitTimer timer(traffic_);
  traffic_.sent_bytes += sent_bytes;
  MPI_Request request = MPI_REQUEST_NULL;
  start(group_.communicator, &request);
  wait_for(request);
}

void Collective::check_merged(const Array& result) const {
  check_made(result, non_finites_of(result) & ~unsigned{offer_.non_finites});
}

void Collective::check_made(const Array& result, unsigned made) const {
  const auto for_non_finite = [made](Header::Flag non_finite, Mode watched) {
    return (made & non_finite) != 0 ? watched : Mode::disabled;
  };
  const Mode watched = mode() & (for_non_finite(Header::has_nan, Mode::nan_panic) |
                                 for_non_finite(Header::has_inf, Mode::inf_panic));
  if (watched == Mode::disabled || is_skipped(offer_.topic.op)) return;
  const ExactModeScope scope(watched);
  check(result, offer_.topic.op + ", as the ranks' parts were merged", site_);
  synchronize(site_);
  ThisRank::get().throw_shared_panic();
}

void check_mpi_count(std::size_t count, std::string_view op, const Site& site) {
  if (count > std::size_t{std::numeric_limits<int>::max()})
    refuse<ShapeError>(op, site, "MPI counts in 31 bits, and the result is too large. Work in slices.");
}

bool is_skipped(std::string_view op) { return std::ranges::count(panic_options().skip, op) > 0; }

bool is_watching() { return has_any(mode(), Mode::any_panic); }

std::uint8_t non_finites_of(const Array& partial) {
  if (!is_watching() || !dtypes::inexact.has(partial.dtype())) return 0;
  const Unobserved unobserved;
  return (any(isnan(partial)).item<bool>() ? Header::has_nan : 0) |
         (any(isinf(partial)).item<bool>() ? Header::has_inf : 0);
}

Array dense_on_host(const Array& x) {
  const Unobserved unobserved;
  const Array host = x.to(Device::cpu());
  return layout_of(host).dense_c ? host : host.copy();
}

}  // namespace opx::mpi
