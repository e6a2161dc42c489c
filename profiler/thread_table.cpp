#include "profiler/thread_table.hpp"

#include <utility>

namespace opx::profiler {

void ThreadTable::SharedCounts::add(const Counts& more) {
  const Counts sum = load() += more;
  calls.set(sum.calls);
  ticks.set(sum.ticks);
  bytes.set(sum.bytes);
}

bool ThreadTable::record(const CallRecord& call, std::uint64_t epoch) {
  if (epoch != epoch_) clear(epoch);
  const Key key = key_of(call);
  Row* row = slot_of(key).get();
  if (row == nullptr) row = &insert(key, call);
  row->counts.add({1, call.ticks, call.bytes});
  if (!key.is_op) return row->schedule.is_due(row->counts.ticks);

  if (call.bytes == row->sample.bytes) {
    row->like_sample += call.ticks;
  } else if (row->sample.bytes < 0 || call.ticks > row->like_sample ||
             row->counts.ticks > 4 * row->like_sample + 2 * row->ticks_at_sample) {
    keep_sample(*row, call);
  }
  if ((call.copied_bytes | call.repeats) != 0) {
    row->copied_bytes += call.copied_bytes;
    for (std::size_t place = 0; place < row->repeats.size(); ++place)
      row->repeats[place] += (call.repeats >> place) & 1;
  }
  if (call.ticks > shortest_pause_ticks) note_pause(*row, call);
  SharedDurations& durations = *row->durations;
  durations.bins[Durations::bin_of(call.ticks)] += 1;
  if (call.ticks < durations.least) durations.least.set(call.ticks);
  if (call.ticks > durations.most) durations.most.set(call.ticks);
  if (last_op_ != nullptr) {
    if (row->predecessor != last_op_ || row->link != call.link) find_pair(*row, call.link);
    *row->pair += 1;
  }
  last_op_ = row;
  ++running_total_.calls;
  running_total_.ticks += call.ticks;
  return row->schedule.is_due(row->counts.ticks);
}

void ThreadTable::record(const CallRecord& call, const StackSample& sample) {
  Row* const row = slot_of(key_of(call)).get();
  if (row == nullptr) return;
  const std::int64_t weight = sample.one_in != 0 ? std::max<std::int64_t>(call.ticks, 1) * sample.one_in
                                                 : row->schedule.take(row->counts.ticks, call.ticks);
  const std::lock_guard lock(mutex_);
  stacks_.add(row->stacks, sample, weight);
}

void ThreadTable::record(const Delays& delays) {
  paused_ticks_ += delays.paused_ticks;
  if (last_op_ != nullptr) last_op_->durations->fault_ticks += delays.fault_ticks;
}

void ThreadTable::record(const BlasCall& call, const Counts& counts, std::uint64_t epoch) {
  if (epoch != epoch_) clear(epoch);
  std::uint64_t mixed =
      reinterpret_cast<std::uintptr_t>(call.routine.data()) + call.orders[0] + 4 * call.orders[1];
  for (const std::int64_t size : call.sizes) mixed = mixed * 131 + static_cast<std::uint64_t>(size);
  auto*& cached = blas_cache_[mixed * 0x9E3779B97F4A7C15U >> (64 - blas_cache_bits)];
  if (cached != nullptr && cached->first == call) return cached->second.add(counts);
  if (const auto found = blas_.find(call); found != blas_.end()) {
    cached = &*found;
    return found->second.add(counts);
  }
  const std::lock_guard lock(mutex_);
  blas_row(blas_, call).add(counts);
}

void ThreadTable::add_to(Totals& totals, std::uint64_t epoch) {
  const std::lock_guard lock(mutex_);
  if (epoch != epoch_) return;
  add_rows_to(totals);
  totals.paused_ticks += paused_ticks_;
  for (const auto& [call, counts] : blas_) blas_row(totals.blas, call) += counts.load();
  for (const auto& [op, own] : durations_) {
    Durations& all = totals.durations[op];
    all.least = std::min<std::int64_t>(all.least, own.least);
    all.most = std::max<std::int64_t>(all.most, own.most);
    all.fault_ticks += own.fault_ticks;
    for (std::size_t bin = 0; bin < all.bins.size(); ++bin) all.bins[bin] += own.bins[bin];
  }
  for (const auto& [pair, calls] : pairs_) {
    PairTotals& all = totals.pairs[{pair.ops[0], pair.ops[1]}];
    all.classes = {pair.classes[0], pair.classes[1]};
    all.calls[static_cast<std::size_t>(pair.link)] += calls;
    if (pair.rows[0] != nullptr && calls > 0) totals.links[{pair.rows[0]->site, pair.rows[1]->site}] += calls;
  }
}

void ThreadTable::add_rows_to(Totals& totals) const {
  for (const std::unique_ptr<Row>& row : slots_) {
    const Counts counts = row ? row->counts.load() : Counts();
    if (counts.calls == 0) continue;
    const bool is_transfer = std::string_view(row->op_class) == transfer_class;
    SiteTotals& site = (row->key.is_op ? totals.sites
                        : is_transfer  ? totals.transfers
                                       : totals.elements)[row->site];
    site.function = row->function;
    site.op_class = row->op_class;
    site.counts += counts;
    site.copied_bytes += row->copied_bytes;
    for (const Penalty penalty : row->penalties.members()) site.penalties[penalty] += counts.calls;
    // An op on one element has two rows, and its stacks are in the op's.
    if (row->key.is_op || row->stacks.is_used())
      stacks_.add_to(totals, row->stacks, {row->site, row->key.penalties}, counts.ticks);
    LayoutTotals& layout = site.layouts[{row->key.penalties, row->key.size_class}];
    layout.calls += counts.calls;
    layout.ticks += counts.ticks;
    layout.paused_ticks += row->paused_ticks;
    layout.bytes = (Counts{.bytes = layout.bytes} += counts).bytes;
    for (std::size_t place = 0; place < row->repeats.size(); ++place)
      layout.repeats[place] += row->repeats[place];
    if (counts.ticks > layout.sample_ticks && row->sample.bytes >= 0) {
      layout.sample = row->sample;
      layout.sample_ticks = counts.ticks;
    }
  }
}

std::unique_ptr<ThreadTable::Row>& ThreadTable::slot_of(const Key& key) {
  const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(key.file) +
                              reinterpret_cast<std::uintptr_t>(key.op) * 3 +
                              (static_cast<std::uint64_t>(key.line) << 8U) + key.penalties;
  for (std::size_t probe = mixed * 0x9E3779B97F4A7C15U >> 32U;; ++probe) {
    std::unique_ptr<Row>& slot = slots_[probe & (slots_.size() - 1)];
    if (!slot || slot->key == key) return slot;
  }
}

[[gnu::noinline]] ThreadTable::Row& ThreadTable::insert(const Key& key, const CallRecord& call) {
  auto row = std::make_unique<Row>();
  row->key = key;
  // The text is copied now, since the plug-in that holds it may be unloaded before the report.
  row->site = {call.site.file, call.site.line, call.op.name};
  row->function = call.site.function;
  row->op_class = call.op.op_class;
  row->penalties = call.penalties;
  row->fuses = call.fuses;

  const std::lock_guard lock(mutex_);
  if (key.is_op) row->durations = &durations_[key.op];
  if (++row_count_ * 2 > slots_.size()) {
    for (std::unique_ptr<Row>& moved : std::exchange(slots_, decltype(slots_)(slots_.size() * 2))) {
      if (!moved) continue;
      std::unique_ptr<Row>& slot = slot_of(moved->key);
      slot = std::move(moved);
    }
  }
  return *(slot_of(key) = std::move(row));
}

[[gnu::noinline]] void ThreadTable::keep_sample(Row& row, const CallRecord& call) {
  row.like_sample = call.ticks;
  row.ticks_at_sample = row.counts.ticks;
  Sample sample;
  sample.bytes = call.bytes;
  sample.ticks = call.ticks;
  call.describe(call.subject, sample);
  const std::lock_guard lock(mutex_);
  row.sample = std::move(sample);
}

/// The row has counted the call already. This uses no floats, since a codec's record is made in the
/// program's own floating-point mode.
[[gnu::noinline]] void ThreadTable::note_pause(Row& row, const CallRecord& call) {
  const std::int64_t earlier_bytes = row.counts.bytes - call.bytes;
  if (earlier_bytes <= 0) return;
  __extension__ using Wide = __int128;
  const Wide usual = Wide{row.counts.ticks - call.ticks - row.paused_ticks} * call.bytes / earlier_bytes;
  if (usual < call.ticks / 3) row.paused_ticks += call.ticks - static_cast<std::int64_t>(usual);
}

[[gnu::noinline]] void ThreadTable::find_pair(Row& row, Link link) {
  const Pair by_name{{last_op_->key.op, row.key.op}, {last_op_->op_class, row.op_class}, link};
  Pair pair = by_name;
  if (link != Link::none && last_op_->fuses == Fuses::anywhere && row.fuses != Fuses::never)
    pair.rows = {last_op_, &row};
  if (link_count_ == most_links && !pairs_.contains(pair)) pair = by_name;
  auto found = pairs_.find(pair);
  if (found == pairs_.end()) {
    const std::lock_guard lock(mutex_);
    found = pairs_.try_emplace(pair).first;
    if (pair.rows[0] != nullptr) ++link_count_;
  }
  row.predecessor = last_op_;
  row.link = link;
  row.pair = &found->second;
}

[[gnu::noinline]] void ThreadTable::clear(std::uint64_t epoch) {
  const std::lock_guard lock(mutex_);
  epoch_ = epoch;
  for (std::unique_ptr<Row>& row : slots_) row.reset();
  row_count_ = 0;
  stacks_.clear();
  blas_.clear();
  blas_cache_ = {};
  durations_.clear();
  pairs_.clear();
  link_count_ = 0;
  last_op_ = nullptr;
  paused_ticks_.set(0);
}

}  // namespace opx::profiler
