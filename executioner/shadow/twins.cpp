#include "executioner/shadow/twins.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <unordered_map>
#include <utility>
#include <vector>

#include "array/spare_arrays.hpp"
#include "executioner/shadow/shadow.hpp"
#include "support/process/lifetime.hpp"

namespace opx::shadow {

struct Twin {
  [[nodiscard]] bool holds(const ArrayState& array) const {
    return array.dtype == dtype && array.offset + array.layout.lowest >= first &&
           array.offset + array.layout.highest < first + size;
  }
  [[nodiscard]] bool is_filled_by(const ArrayState& array) const {
    return holds(array) && array.layout.size == size &&
           array.layout.highest - array.layout.lowest + 1 == size;
  }
  [[nodiscard]] Array wide_view(const ArrayState& array) const {
    return make_array(wide, wide_dtype(dtype), array.layout, array.offset - first, {});
  }
  [[nodiscard]] Array seen_view(const ArrayState& array) const {
    return make_array(seen, dtype, array.layout, array.offset - first, {});
  }
  [[nodiscard]] std::int64_t bytes() const { return size * (size_of(dtype) + size_of(wide_dtype(dtype))); }

  DType dtype;
  /// The twin covers `size` elements of the array's buffer, from this offset on.
  std::int64_t first;
  std::int64_t size;
  /// Where no op has written, both hold zeros.
  std::shared_ptr<Buffer> wide{};
  std::shared_ptr<Buffer> seen{};
  /// This is the array's buffer, if `SpareArrays` could otherwise give that to a new array.
  std::shared_ptr<Buffer> withheld{};

  // The table's lock guards the rest.

  /// This is that of the last write of all the elements, or of a worse write of some since then. It
  /// has no writer until the first.
  Blame blame{};
  bool blame_is_of_all = false;
  bool was_read = false;
  /// This is counted in the profile until an op uses the array.
  profiler::BadResult bad_result{};
};

namespace {

/// A buffer doesn't know of its twin, so that no array pays for the mode while it is off. The table finds
/// the buffers that have gone instead.
class TwinTable {
 public:
  using Twins = std::vector<std::shared_ptr<Twin>>;

  [[nodiscard]] std::shared_ptr<Twin> find(const Buffer* buffer) const {
    const auto found = entries_.find(buffer);
    return found != entries_.end() && !found->second.is_unused() ? found->second.twin : nullptr;
  }

  // These move twins to `freed`, for the caller to free after it has unlocked the table.

  void insert(const std::shared_ptr<Buffer>& buffer, std::shared_ptr<Twin> twin, Twins& freed) {
    remove(buffer.get(), freed);
    // Most arrays die young, and their twins' memory is best used again while it is in the cache.
    std::erase_if(youngest_, [&](const auto& young) {
      if (!young.second.expired()) return false;
      if (find(young.first) == nullptr) remove(young.first, freed);
      return true;
    });
    if (youngest_.size() == most_youngest) youngest_.erase(youngest_.begin());
    youngest_.emplace_back(buffer.get(), buffer);
    bytes_ += twin->bytes();
    bytes_since_sweep_ += twin->bytes();
    entries_.try_emplace(buffer.get(), Entry{buffer, std::move(twin)});
    if (++inserted_since_sweep_ > entries_.size() / 2 + most_youngest ||
        bytes_since_sweep_ > bytes_ / 4 + least_swept_bytes)
      sweep(freed);
  }

  void remove(const Buffer* buffer, Twins& freed) {
    const auto found = entries_.find(buffer);
    if (found == entries_.end()) return;
    freed.push_back(found->second.twin);
    bytes_ -= found->second.twin->bytes();
    entries_.erase(found);
  }

  void sweep(Twins& freed) {
    for (auto next = entries_.begin(); next != entries_.end();) {
      const auto& [buffer, entry] = *next++;
      if (entry.is_unused()) remove(buffer, freed);
    }
    inserted_since_sweep_ = 0;
    bytes_since_sweep_ = 0;
  }

  std::mutex mutex;

 private:
  static constexpr std::size_t most_youngest = 32;
  static constexpr std::int64_t least_swept_bytes = 1 << 20;

  struct Entry {
    [[nodiscard]] bool is_unused() const { return buffer.use_count() <= (twin->withheld != nullptr ? 1 : 0); }

    std::weak_ptr<Buffer> buffer;
    std::shared_ptr<Twin> twin;
  };

  std::unordered_map<const Buffer*, Entry> entries_;
  std::vector<std::pair<const Buffer*, std::weak_ptr<Buffer>>> youngest_;
  std::int64_t bytes_ = 0;
  std::int64_t bytes_since_sweep_ = 0;
  std::size_t inserted_since_sweep_ = 0;
};

const LockedAcrossFork<TwinTable> twin_table_fork_lock;

/// Calls `use(table, freed)` under the lock. No other lock is taken meanwhile, since a fork takes them all.
template <class Use>
auto with_twin_table(const Use& use) {
  TwinTable::Twins freed;
  auto& table = process_wide<TwinTable>();
  const std::lock_guard lock(table.mutex);
  return use(table, freed);
}

std::shared_ptr<Twin> twin_of(const ArrayState& array) {
  return with_twin_table([&](TwinTable& table, auto& /*freed*/) { return table.find(array.buffer.get()); });
}

/// Pages that are never touched take no memory, so a small view of a large buffer costs little.
std::shared_ptr<Buffer> zeroed_buffer(std::int64_t count, DType dtype) {
  void* const address =
      std::calloc(static_cast<std::size_t>(count), static_cast<std::size_t>(size_of(dtype)));
  if (address == nullptr) throw std::bad_alloc();
  return borrow_host_buffer(address, std::shared_ptr<void>(address, [](void* block) { std::free(block); }));
}

/// A result under `shadow` is never a spare array, but an older array that an op writes may be.
bool may_be_spare(const Buffer& buffer) {
  return buffer.bytes() > 0 && buffer.bytes() <= SpareArrays::most_bytes && !buffer.is_in_gauge() &&
         buffer.workspace_ref.cycle == nullptr;
}

/// `earlier` is the buffer's twin, which doesn't hold the array, or null.
std::shared_ptr<Twin> empty_twin_for(const ArrayState& array, const Twin* earlier) {
  auto twin = std::make_shared<Twin>(Twin{array.dtype, 0, array.buffer->bytes() / size_of(array.dtype)});
  // The size of the program's own memory is unknown, so its twin grows, by doubling, as views are written.
  if (!twin->holds(array)) {
    std::int64_t first = array.offset + array.layout.lowest;
    std::int64_t end = array.offset + array.layout.highest + 1;
    if (earlier != nullptr && earlier->dtype == array.dtype) {
      const std::int64_t earlier_end = earlier->first + earlier->size;
      first = first < earlier->first ? std::min(first, earlier->first - earlier->size) : earlier->first;
      end = end > earlier_end ? std::max(end, earlier_end + earlier->size) : earlier_end;
    }
    twin->first = first;
    twin->size = end - first;
  }
  twin->wide = zeroed_buffer(twin->size, wide_dtype(array.dtype));
  twin->seen = zeroed_buffer(twin->size, array.dtype);
  if (may_be_spare(*array.buffer)) twin->withheld = array.buffer;
  return twin;
}

/// Copies a twin into a new one of the same buffer, if that covers it. Call it under the table's lock.
void carry_over(const Twin& from, Twin& to) {
  if (from.dtype != to.dtype || from.first < to.first || from.first + from.size > to.first + to.size) return;
  const auto copy = [&](const Buffer& source, const Buffer& target, std::int64_t width) {
    std::copy_n(source.address(), from.size * width, target.address() + (from.first - to.first) * width);
  };
  copy(*from.wide, *to.wide, size_of(wide_dtype(to.dtype)));
  copy(*from.seen, *to.seen, size_of(to.dtype));
  to.blame = from.blame;
  to.bad_result = from.bad_result;
}

}  // namespace

Array plain_view(const Array& array) {
  const ArrayState& state = state_of(array);
  if (!state.guarded && !state.device_agnostic) return array;
  return make_array(state.buffer, state.dtype, state.layout, state.offset, {});
}

Shadowed with_twin(const Array& array) {
  const ArrayState& state = state_of(array);
  if (!narrow_dtypes.has(state.dtype)) return {array};
  Shadowed found{plain_view(array)};
  if (state.layout.size == 0) return found;
  bool is_measured = false;
  const std::shared_ptr<Twin> twin = with_twin_table([&](TwinTable& table, auto& /*freed*/) {
    std::shared_ptr<Twin> kept = table.find(state.buffer.get());
    if (kept == nullptr || kept->blame.writer == nullptr || !kept->holds(state))
      return std::shared_ptr<Twin>();
    found.blame = kept->blame;
    is_measured = kept->blame_is_of_all && kept->is_filled_by(state);
    return kept;
  });
  if (twin == nullptr) return found;
  found.wide = twin->wide_view(state);
  if (const Array seen = twin->seen_view(state); !have_same_bits(found.actual, seen)) {
    found.wide = complete_twin(found.actual, seen, found.wide);
    if (found.is_exact()) return {found.actual};
    is_measured = false;
  }
  if (!is_measured) found.blame.advance(difference_of(found.actual, found.wide), found.blame.shares[0]);
  found.twin = twin;
  return found;
}

void note_used(const Shadowed& operand) {
  if (operand.twin == nullptr) return;
  profiler::uncount_bad_result(with_twin_table(
      [&](TwinTable& /*table*/, auto& /*freed*/) { return std::exchange(operand.twin->bad_result, {}); }));
}

void note_result(const Array& array) {
  // A loop over the elements measures the array only once.
  const bool may_be_bad = with_twin_table([&](TwinTable& table, auto& /*freed*/) {
    const std::shared_ptr<Twin> twin = table.find(state_of(array).buffer.get());
    if (twin == nullptr || twin->blame.as_result().culprit == nullptr) return false;
    return !std::exchange(twin->was_read, true);
  });
  if (!may_be_bad) return;
  if (profiler::BadResult result = with_twin(array).blame.as_result(); result.culprit != nullptr)
    profiler::count_bad_result(result);
}

TwinWriter::TwinWriter(const Array& array) : actual_(plain_view(array)), twin_(twin_of(state_of(array))) {
  const ArrayState& state = state_of(array);
  if (twin_ == nullptr || !twin_->holds(state)) {
    const std::shared_ptr<Twin> made = empty_twin_for(state, twin_.get());
    has_twins = true;
    twin_.reset();
    twin_ = with_twin_table([&](TwinTable& table, auto& freed) {
      // Another thread may be writing another part of the buffer. It then owns the twin too.
      std::shared_ptr<Twin> other = table.find(state.buffer.get());
      if (other != nullptr && other->holds(state)) return other;
      if (other.use_count() == 2) carry_over(*other, *made);
      table.insert(state.buffer, made, freed);
      return std::shared_ptr(made);
    });
  }
  wide_ = twin_->wide_view(state);
  seen_ = twin_->seen_view(state);
}

Shadowed TwinWriter::as_operand() const {
  Shadowed operand = with_twin(actual_);
  if (operand.is_exact() || state_of(operand.wide).buffer != twin_->wide) {
    wide_.assign(operand.is_exact() ? actual_.astype(wide_.dtype()) : operand.wide);
    seen_.assign(actual_);
  }
  operand.actual = seen_;
  operand.wide = wide_;
  return operand;
}

void TwinWriter::commit(const Blame& blame) const {
  seen_.assign(actual_);
  profiler::BadResult result = blame.as_result();
  if (result.culprit != nullptr) profiler::count_bad_result(result);
  const bool writes_all = twin_->is_filled_by(state_of(actual_));
  profiler::uncount_bad_result(with_twin_table([&](TwinTable& /*table*/, auto& /*freed*/) {
    if (writes_all || twin_->blame.writer == nullptr ||
        blame.difference.digits <= twin_->blame.difference.digits)
      twin_->blame = blame;
    twin_->blame_is_of_all = writes_all;
    twin_->was_read = false;
    profiler::BadResult& kept = twin_->bad_result;
    // A result that is overwritten before any op has used it stays counted. Of parts, the worst is kept.
    if (writes_all) kept = {};
    if (result.culprit != nullptr && (kept.culprit == nullptr || result.digits < kept.digits))
      std::swap(kept, result);
    return result;
  }));
}

void adopt_twin(const Array& array, const Array& wide, const Blame& blame) {
  const ArrayState& state = state_of(array);
  if (!lie_alike(array, wide) || state_of(wide).offset != 0) {
    const TwinWriter writer(array);
    writer.wide().assign(wide);
    return writer.commit(blame);
  }
  const auto bytes = static_cast<std::size_t>(state.layout.size * size_of(state.dtype));
  const auto twin = std::make_shared<Twin>(Twin{state.dtype, state.offset, state.layout.size,
                                                state_of(wide).buffer, allocate_host_buffer(bytes), nullptr,
                                                blame, true, false, blame.as_result()});
  std::memcpy(twin->seen->address(), state.address(), bytes);
  if (twin->bad_result.culprit != nullptr) profiler::count_bad_result(twin->bad_result);
  if (!has_twins.load(std::memory_order_relaxed)) has_twins = true;
  with_twin_table([&](TwinTable& table, auto& freed) { table.insert(state.buffer, twin, freed); });
}

void forget_twin(const Array& array) {
  const ArrayState& state = state_of(array);
  const std::shared_ptr<Twin> twin = twin_of(state);
  if (twin == nullptr || state.layout.size == 0) return;
  if (!twin->holds(state) || twin->is_filled_by(state))
    return with_twin_table([&](TwinTable& table, auto& freed) { table.remove(state.buffer.get(), freed); });
  twin->wide_view(state).assign(0);
  twin->seen_view(state).assign(0);
  with_twin_table([&](TwinTable& /*table*/, auto& /*freed*/) { twin->blame_is_of_all = false; });
}

void free_unused_twins() {
  if (has_twins) with_twin_table([](TwinTable& table, auto& freed) { table.sweep(freed); });
}

}  // namespace opx::shadow
