#include "executioner/shadow/twins.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <utility>

#include "array/free_list.hpp"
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
    const ArrayState& whole = state_of(wide);
    if (array.offset == first && array.layout.dense_c && whole.layout.dense_c &&
        array.layout.shape == whole.layout.shape)
      return wide;
    return make_array(whole.buffer, whole.dtype, array.layout, array.offset - first, {});
  }
  [[nodiscard]] Array seen_view(const ArrayState& array) const {
    return make_array(seen, dtype, array.layout, array.offset - first, {});
  }
  /// These two compare and copy the bits of an array that the twin holds.
  [[nodiscard]] bool has_seen(const Array& array) const {
    const ArrayState& state = state_of(array);
    if (!has_no_gaps(state.layout)) return have_same_bits(array, seen_view(state));
    return std::memcmp(seen_address(state), state.address(), bytes_of(state)) == 0;
  }
  void see(const Array& array) const {
    const ArrayState& state = state_of(array);
    if (has_no_gaps(state.layout)) {
      std::memcpy(seen_address(state), state.address(), bytes_of(state));
    } else {
      seen_view(state).assign(array);
    }
  }
  [[nodiscard]] std::byte* seen_address(const ArrayState& array) const {
    return seen->address() + (array.offset - first) * size_of(dtype);
  }
  static std::size_t bytes_of(const ArrayState& array) {
    return static_cast<std::size_t>(array.span_end - array.span_begin);
  }

  DType dtype = DType::f32;
  /// The twin covers `size` elements of the array's buffer, from this offset on.
  std::int64_t first = 0;
  std::int64_t size = 0;
  /// Where no op has written, both hold zeros. `wide` may have any shape, and its offset is 0.
  Array wide{};
  std::shared_ptr<Buffer> seen{};

  // The twins' lock guards the rest.

  /// This is that of the last write of all the elements, or of a worse write of some since then. It
  /// has no writer until the first.
  Blame blame{};
  bool blame_is_of_all = false;
  bool was_read = false;
  /// This is counted in the profile until an op uses the array.
  profiler::BadResult bad_result{};
};

namespace {

/// It guards each shared buffer's pointer to its twin too. No other lock is taken while it is held, since a
/// fork takes them all. So a twin that is replaced must be freed afterwards.
struct TwinLock {
  std::mutex mutex;
};

const LockedAcrossFork<TwinLock> twin_fork_lock;

std::lock_guard<std::mutex> lock_twins() { return std::lock_guard(process_wide<TwinLock>().mutex); }

/// Returns null if the buffer has none. Call it under the lock.
Twin* live_twin(Buffer& buffer) { return buffer.provenance().has_twin() ? buffer.twin().get() : nullptr; }

std::shared_ptr<Twin> twin_of(const ArrayState& array) {
  const auto lock = lock_twins();
  return live_twin(*array.buffer) != nullptr ? array.buffer->twin() : nullptr;
}

std::shared_ptr<Twin> new_twin() {
  constexpr std::size_t for_counts = 32;
  if (!has_twins.load(std::memory_order_relaxed)) has_twins = true;
  return std::allocate_shared<Twin>(BlockAllocator<Twin, ThreadBlocks<sizeof(Twin) + for_counts>>());
}

/// Pages that are never touched take no memory, so a small view of a large buffer costs little.
std::shared_ptr<Buffer> zeroed_buffer(std::int64_t count, DType dtype) {
  void* const address =
      std::calloc(static_cast<std::size_t>(count), static_cast<std::size_t>(size_of(dtype)));
  if (address == nullptr) throw std::bad_alloc();
  return borrow_host_buffer(address, std::shared_ptr<void>(address, [](void* block) { std::free(block); }));
}

/// `earlier` is the buffer's twin, which doesn't hold the array, or null.
std::shared_ptr<Twin> empty_twin_for(const ArrayState& array, const Twin* earlier) {
  std::shared_ptr<Twin> twin = new_twin();
  twin->dtype = array.dtype;
  twin->size = array.buffer->bytes() / size_of(array.dtype);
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
  const DType wide = wide_dtype(array.dtype);
  twin->wide = make_dense_array(zeroed_buffer(twin->size, wide), wide,
                                twin->is_filled_by(array) ? array.layout.shape : Dims{twin->size}, Order::c);
  twin->seen = zeroed_buffer(twin->size, array.dtype);
  return twin;
}

/// Copies a twin into a new one of the same buffer, if that covers it. Call it under the lock.
void carry_over(const Twin& from, Twin& to) {
  if (from.dtype != to.dtype || from.first < to.first || from.first + from.size > to.first + to.size) return;
  const auto copy = [&](const Buffer& source, const Buffer& target, std::int64_t width) {
    std::copy_n(source.address(), from.size * width, target.address() + (from.first - to.first) * width);
  };
  copy(*state_of(from.wide).buffer, *state_of(to.wide).buffer, size_of(wide_dtype(to.dtype)));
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
  const bool is_narrow = narrow_dtypes.has(state.dtype);
  Shadowed found{is_narrow ? plain_view(array) : array};
  if (!is_narrow || state.layout.size == 0) return found;
  bool is_measured = false;
  {
    const auto lock = lock_twins();
    const Twin* const twin = live_twin(*state.buffer);
    if (twin == nullptr || twin->blame.writer == nullptr || !twin->holds(state)) return found;
    found.blame = twin->blame;
    found.twin = state.buffer->twin();
    found.is_counted = twin->bad_result.culprit != nullptr;
    is_measured = twin->blame_is_of_all && twin->is_filled_by(state);
  }
  found.wide = found.twin->wide_view(state);
  if (!found.twin->has_seen(found.actual)) {
    found.wide = complete_twin(found.actual, found.twin->seen_view(state), found.wide);
    if (found.is_exact()) {
      found = {found.actual};
      return found;
    }
    is_measured = false;
  }
  if (!is_measured) {
    const Scrutiny scrutiny = scrutiny_after(found.blame.difference, true);
    found.blame.advance(difference_of(found.actual, found.wide, scrutiny), found.blame.shares[0]);
  }
  return found;
}

void note_used(const Shadowed& operand) {
  if (!operand.is_counted) return;
  profiler::BadResult result;
  {
    const auto lock = lock_twins();
    std::swap(result, operand.twin->bad_result);
  }
  profiler::uncount_bad_result(result);
}

void note_result(const Array& array) {
  {
    const auto lock = lock_twins();
    Twin* const twin = live_twin(*state_of(array).buffer);
    // A loop over the elements measures the array only once.
    if (twin == nullptr || twin->blame.as_result().culprit == nullptr || std::exchange(twin->was_read, true))
      return;
  }
  if (profiler::BadResult result = with_twin(array).blame.as_result(); result.culprit != nullptr)
    profiler::count_bad_result(result);
}

TwinWriter::TwinWriter(const Array& array) : actual_(plain_view(array)), twin_(twin_of(state_of(array))) {
  const ArrayState& state = state_of(array);
  if (twin_ == nullptr || !twin_->holds(state)) {
    std::shared_ptr<Twin> spare = empty_twin_for(state, twin_.get());
    twin_.reset();
    const auto lock = lock_twins();
    Buffer& buffer = *state.buffer;
    // Another thread may be writing another part of the buffer. It then owns the twin too.
    if (const Twin* const other = live_twin(buffer); other == nullptr || !other->holds(state)) {
      if (other != nullptr && buffer.twin().use_count() == 1) carry_over(*other, *spare);
      std::swap(buffer.twin(), spare);
      buffer.provenance().set_has_twin(true);
    }
    twin_ = buffer.twin();
  }
  wide_ = twin_->wide_view(state);
}

Shadowed TwinWriter::as_operand() const {
  Shadowed operand = with_twin(actual_);
  if (operand.is_exact() || state_of(operand.wide).buffer != state_of(wide_).buffer) {
    wide_.assign(operand.is_exact() ? actual_.astype(wide_.dtype()) : operand.wide);
    twin_->see(actual_);
  }
  operand.actual = twin_->seen_view(state_of(actual_));
  operand.wide = wide_;
  return operand;
}

void TwinWriter::commit(const Blame& blame) const {
  twin_->see(actual_);
  profiler::BadResult result = blame.as_result();
  if (result.culprit != nullptr) profiler::count_bad_result(result);
  const bool writes_all = twin_->is_filled_by(state_of(actual_));
  {
    const auto lock = lock_twins();
    const std::int64_t depth = writes_all ? blame.depth : std::max(blame.depth, twin_->blame.depth);
    if (writes_all || twin_->blame.writer == nullptr ||
        blame.difference.digits <= twin_->blame.difference.digits)
      twin_->blame = blame;
    twin_->blame.depth = depth;
    twin_->blame_is_of_all = writes_all;
    twin_->was_read = false;
    profiler::BadResult& kept = twin_->bad_result;
    // A result that is overwritten before any op has used it stays counted. Of parts, the worst is kept.
    if (writes_all) kept = {};
    if (result.culprit != nullptr && (kept.culprit == nullptr || result.digits < kept.digits))
      std::swap(kept, result);
  }
  profiler::uncount_bad_result(result);
}

// No other thread has the array yet, so this needs no lock.
void adopt_twin(const Array& array, Array wide, const Blame& blame) {
  const ArrayState& state = state_of(array);
  if (!lie_alike(array, wide) || state_of(wide).offset != 0) {
    const TwinWriter writer(array);
    writer.wide().assign(wide);
    return writer.commit(blame);
  }
  // Either may be a spare array, which keeps the memory of its last twin. Only the program's may go on doing
  // so, or such twins would form ever longer chains.
  std::shared_ptr<Twin>& kept = state.buffer->twin();
  std::shared_ptr<Twin> other = std::move(state_of(wide).buffer->twin());
  if (kept.use_count() != 1) kept = other.use_count() == 1 ? std::move(other) : new_twin();
  Twin& twin = *kept;
  const std::int64_t bytes = state.span_end - state.span_begin;
  if (twin.seen == nullptr || twin.seen->bytes() < bytes) {
    twin.seen = allocate_host_buffer(static_cast<std::size_t>(bytes));
    twin.seen->account(bytes, nullptr);
  }
  twin.dtype = state.dtype;
  twin.first = state.offset;
  twin.size = state.layout.size;
  twin.wide = std::move(wide);
  twin.see(array);
  twin.blame = blame;
  twin.blame_is_of_all = true;
  twin.was_read = false;
  twin.bad_result = blame.as_result();
  if (twin.bad_result.culprit != nullptr) profiler::count_bad_result(twin.bad_result);
  state.buffer->provenance().set_has_twin(true);
}

void forget_twin(const Array& array) {
  const ArrayState& state = state_of(array);
  const std::shared_ptr<Twin> twin = twin_of(state);
  if (twin == nullptr || state.layout.size == 0) return;
  if (!twin->holds(state) || twin->is_filled_by(state)) {
    const auto lock = lock_twins();
    if (state.buffer->twin() != twin) return;
    state.buffer->provenance().set_has_twin(false);
    return state.buffer->twin().reset();
  }
  twin->wide_view(state).assign(0);
  twin->seen_view(state).assign(0);
  const auto lock = lock_twins();
  twin->blame_is_of_all = false;
}

}  // namespace opx::shadow
