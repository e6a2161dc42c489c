#include "executioner/shadow/twins.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <utility>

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
    const ArrayState& whole = state_of(wide);
    if (array.offset == first && array.layout.dense_c && whole.layout.dense_c &&
        array.layout.shape == whole.layout.shape)
      return detail::ArrayAccess::copy(wide);
    return other_view(array);
  }
  [[nodiscard, gnu::noinline]] Array other_view(const ArrayState& array) const {
    return make_view(wide, array.layout, array.offset - first);
  }
  [[nodiscard, gnu::noinline]] Array seen_view(const ArrayState& array) const {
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
  /// Where no op has written, this and `seen` hold zeros. It may have any shape, and its offset is 0.
  Array wide{};
  /// A large new array is mostly read as a whole, and a copy of it would take a quarter of the mode's time.
  /// So this stands for `seen` until an op writes the array or reads a part of it.
  std::uint64_t checksum = 0;

  // The twins' lock guards the rest.

  /// Once this is set, it doesn't change.
  std::shared_ptr<Buffer> seen{};
  /// This is that of the last write of all the elements, or of a worse write of some since then. It
  /// has no writer until the first.
  Blame blame{};
  bool blame_is_of_all = false;
  bool was_read = false;
  /// This is counted in the profile until an op uses the array.
  profiler::BadResult bad_result{};
  /// This is false only if there is no `bad_result`. It is read with no lock.
  std::atomic<bool> may_be_counted{false};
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

std::shared_ptr<Twin> twin_of(const ArrayState& array, bool& has_bits) {
  const auto lock = lock_twins();
  const Twin* const twin = live_twin(*array.buffer);
  has_bits = twin != nullptr && twin->seen != nullptr;
  return twin != nullptr ? array.buffer->twin() : nullptr;
}

/// Call it under the lock, while holding the twin.
void drop_twin(Buffer& buffer, const std::shared_ptr<Twin>& twin) {
  if (buffer.twin() != twin) return;
  buffer.provenance().set_has_twin(false);
  buffer.twin().reset();
}

/// Returns the twin of an array's buffer, with `seen` set. It is null if the checksum shows an unseen write.
[[gnu::noinline]] std::shared_ptr<Twin> twin_with_bits(const ArrayState& array) {
  bool has_bits = false;
  std::shared_ptr<Twin> twin = twin_of(array, has_bits);
  if (twin == nullptr || has_bits) return twin;
  const auto bytes = static_cast<std::size_t>(twin->size * size_of(twin->dtype));
  std::shared_ptr<Buffer> seen = allocate_host_buffer(bytes);
  // A thread that is to write another part of the buffer comes here first, and so waits.
  const auto lock = lock_twins();
  if (twin->seen != nullptr) return twin;
  // Another thread has found the checksum wrong, and may be writing by now.
  if (array.buffer->twin() != twin) return nullptr;
  std::memcpy(seen->address(), array.buffer->address() + twin->first * size_of(twin->dtype), bytes);
  if (cpu::twin_checksum(seen->address(), bytes) != twin->checksum) {
    drop_twin(*array.buffer, twin);
    return nullptr;
  }
  twin->seen = std::move(seen);
  return twin;
}

[[gnu::noinline]] std::shared_ptr<Twin> new_twin() {
  if (!has_twins.load(std::memory_order_relaxed)) has_twins = true;
  return std::make_shared<Twin>();
}

/// A thread's twins that belong to no buffer, and keep only the memory of `seen`.
class SpareTwins {
 public:
  std::shared_ptr<Twin> take() { return count_ > 0 ? std::move(twins_[--count_]) : new_twin(); }
  void give_back(std::shared_ptr<Twin> twin) {
    if (count_ == twins_.size()) return;
    twin->wide = {};
    twins_[count_++] = std::move(twin);
  }

 private:
  std::array<std::shared_ptr<Twin>, 16> twins_;
  std::size_t count_ = 0;
};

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
  if (from.seen == nullptr || from.dtype != to.dtype || from.first < to.first ||
      from.first + from.size > to.first + to.size)
    return;
  const auto copy = [&](const Buffer& source, const Buffer& target, std::int64_t width) {
    std::copy_n(source.address(), from.size * width, target.address() + (from.first - to.first) * width);
  };
  copy(*state_of(from.wide).buffer, *state_of(to.wide).buffer, size_of(wide_dtype(to.dtype)));
  copy(*from.seen, *to.seen, size_of(to.dtype));
  to.blame = from.blame;
  to.bad_result = from.bad_result;
  to.may_be_counted = true;
}

/// Makes an array exact if it was written unseen, and measures it if it isn't what its blame is of.
[[gnu::noinline]] void bring_up_to_date(Shadowed& found) {
  const ArrayState& state = state_of(found.actual);
  if (twin_with_bits(state) != found.twin) {
    found.wide = {};
  } else if (!found.twin->has_seen(found.actual)) {
    found.wide = complete_twin(found.actual, found.twin->seen_view(state), found.wide);
  }
  if (found.is_exact()) {
    found = {found.actual, exact_blame};
    return;
  }
  const Scrutiny scrutiny = scrutiny_after(found.blame.difference, true);
  found.blame.advance(difference_of(found.actual, found.wide, scrutiny), found.blame.shares[0]);
}

/// Gives a new array a twin, whose blame the caller sets. No other thread has the array yet, so this needs no
/// lock.
Twin& attach_twin(const Array& array, Array wide, const std::uint64_t* checksum) {
  const ArrayState& state = state_of(array);
  // Either may be a spare array, which keeps the memory of its last twin. Only the program's may go on doing
  // so, or such twins would form ever longer chains.
  std::shared_ptr<Twin>& kept = state.buffer->twin();
  if (std::shared_ptr<Twin>& other = state_of(wide).buffer->twin(); other != nullptr)
    PerThread<SpareTwins>::get().give_back(std::move(other));
  if (kept == nullptr) kept = PerThread<SpareTwins>::get().take();
  Twin& twin = *kept;
  twin.dtype = state.dtype;
  twin.first = state.offset;
  twin.size = state.layout.size;
  twin.wide = std::move(wide);
  if (const std::int64_t bytes = state.span_end - state.span_begin; bytes > SpareArrays::most_bytes) {
    twin.seen = nullptr;
    twin.checksum =
        checksum != nullptr ? *checksum : cpu::twin_checksum(state.address(), Twin::bytes_of(state));
  } else {
    if (twin.seen == nullptr || twin.seen->bytes() < bytes) {
      // With this much room, it serves any later use of a small buffer.
      const std::int64_t room = std::max<std::int64_t>(bytes, 256);
      twin.seen = allocate_host_buffer(static_cast<std::size_t>(room));
      twin.seen->account(room, nullptr);
    }
    twin.see(array);
  }
  twin.blame_is_of_all = true;
  twin.was_read = false;
  twin.bad_result.culprit = nullptr;
  twin.may_be_counted.store(false, std::memory_order_relaxed);
  state.buffer->provenance().set_has_twin(true);
  return twin;
}

[[gnu::noinline]] void copy_into_twin(const Array& array, const Array& wide, const Blame& blame) {
  const TwinWriter writer(array);
  writer.wide().assign(wide);
  writer.commit(blame);
}

}  // namespace

Array plain_view(const Array& array) {
  const ArrayState& state = state_of(array);
  if (!state.guarded && !state.device_agnostic) return detail::ArrayAccess::copy(array);
  return make_array(state.buffer, state.dtype, state.layout, state.offset, {});
}

[[gnu::flatten, gnu::noinline]] Shadowed with_twin(const Array& array) {
  const ArrayState& state = state_of(array);
  const bool is_narrow = narrow_dtypes.has(state.dtype);
  Array actual = is_narrow ? plain_view(array) : array;
  std::unique_lock lock(process_wide<TwinLock>().mutex);
  const Twin* twin = is_narrow && state.layout.size > 0 ? live_twin(*state.buffer) : nullptr;
  if (twin != nullptr && (twin->blame.writer == nullptr || !twin->holds(state))) twin = nullptr;
  Shadowed found(std::move(actual), twin != nullptr ? twin->blame : exact_blame);
  if (twin == nullptr) return found;
  found.twin = state.buffer->twin();
  const bool is_measured = twin->blame_is_of_all && twin->is_filled_by(state);
  const bool has_bits = twin->seen != nullptr;
  lock.unlock();
  found.wide = twin->wide_view(state);
  const auto has_checksum = [&] {
    return cpu::twin_checksum(state.buffer->address() + state.span_begin, Twin::bytes_of(state)) ==
           twin->checksum;
  };
  if (!is_measured || !(has_bits ? twin->has_seen(found.actual) : has_checksum())) bring_up_to_date(found);
  return found;
}

[[gnu::flatten]] bool try_borrowing_twin(const Array& array, Operand& operand, Array& view) {
  const ArrayState& state = state_of(array);
  Buffer& buffer = *state.buffer;
  operand = {&array, nullptr, nullptr, &exact_blame};
  const std::int64_t bytes = buffer.bytes();
  if (state.layout.ews != 1 || state.span_end - state.span_begin != bytes ||
      bytes > SpareArrays::most_bytes) {
    const auto lock = lock_twins();
    return live_twin(buffer) == nullptr;
  }
  // No thread may write a buffer while an op reads all of it, so this needs no lock.
  Twin* const twin = live_twin(buffer);
  if (twin == nullptr) return true;
  const Layout& wide = layout_of(twin->wide);
  if (!twin->blame_is_of_all || !twin->is_filled_by(state) || !twin->has_seen(array)) return false;
  const bool is_alike = state.layout.dense_c && wide.dense_c && wide.shape == state.layout.shape;
  operand = {&array, is_alike ? &twin->wide : &(view = twin->other_view(state)), twin, &twin->blame};
  return true;
}

void note_used(const Operand& operand) {
  if (operand.twin == nullptr || !operand.twin->may_be_counted.load(std::memory_order_relaxed)) return;
  profiler::BadResult result;
  {
    const auto lock = lock_twins();
    std::swap(result, operand.twin->bad_result);
    operand.twin->may_be_counted.store(false, std::memory_order_relaxed);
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

TwinWriter::TwinWriter(const Array& array)
    : actual_(plain_view(array)), twin_(twin_with_bits(state_of(array))) {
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

[[gnu::noinline]] Shadowed TwinWriter::as_operand() const {
  Shadowed operand = with_twin(actual_);
  if (operand.is_exact() || state_of(operand.wide).buffer != state_of(wide_).buffer) {
    wide_.assign(operand.is_exact() ? actual_.astype(wide_.dtype()) : operand.wide);
    twin_->see(actual_);
  }
  operand.actual = twin_->seen_view(state_of(actual_));
  operand.wide = wide_;
  return operand;
}

[[gnu::noinline]] void TwinWriter::commit(const Blame& blame) const {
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
    twin_->may_be_counted.store(kept.culprit != nullptr, std::memory_order_relaxed);
  }
  profiler::uncount_bad_result(result);
}

void adopt_twin(const Array& array, Array wide, const Blame& blame, const std::uint64_t* checksum) {
  if (!lie_alike(array, wide) || state_of(wide).offset != 0) return copy_into_twin(array, wide, blame);
  Twin& twin = attach_twin(array, std::move(wide), checksum);
  twin.blame = blame;
  if (!blame.is_bad() || blame.shares[0].row == nullptr) return;
  profiler::count_bad_result(twin.bad_result = blame.as_result());
  twin.may_be_counted.store(true, std::memory_order_relaxed);
}

Blame& adopt_good_twin(const Array& array, Array wide) {
  // g++ would assign `exact_blame` with a slow string instruction.
  Blame& blame = attach_twin(array, std::move(wide), nullptr).blame;
  blame.difference = {};
  blame.narrowest = DType::f32;
  blame.last_sum = nullptr;
  if (blame.shares[0].row != nullptr) blame.shares = {};
  return blame;
}

void expect_write(const Array& array) {
  const ArrayState& state = state_of(array);
  bool has_bits = false;
  const std::shared_ptr<Twin> twin = twin_of(state, has_bits);
  if (twin != nullptr && !has_bits && !twin->is_filled_by(state)) twin_with_bits(state);
}

void forget_twin(const Array& array) {
  const ArrayState& state = state_of(array);
  bool has_bits = false;
  const std::shared_ptr<Twin> twin = twin_of(state, has_bits);
  if (twin == nullptr || state.layout.size == 0) return;
  if (!has_bits || !twin->holds(state) || twin->is_filled_by(state)) {
    const auto lock = lock_twins();
    return drop_twin(*state.buffer, twin);
  }
  twin->wide_view(state).assign(0);
  twin->seen_view(state).assign(0);
  const auto lock = lock_twins();
  twin->blame_is_of_all = false;
}

}  // namespace opx::shadow
