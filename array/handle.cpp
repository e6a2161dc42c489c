// These members of Array only look at the handle. Those that touch elements are ops, and are in ops/.

#include <sys/single_threaded.h>

#include "array/refusal.hpp"
#include "array/shard.hpp"
#include "array/spare_arrays.hpp"
#include "array/state.hpp"

namespace opx {

constexpr const char* null_handle_problem =
    "the array is a handle to nothing: it was default-constructed or moved from. Assign one to it first.";

void throw_null_handle() { throw ScopeError(fmt::format("Array: {}", null_handle_problem)); }

const ArrayState& state_for(std::string_view asked, const Array& array, const Site& site) {
  if (!array.has_value()) refuse<ScopeError>(asked, site, null_handle_problem);
  const ArrayState& state = state_of(array);
  if (state.is_traced) refuse<ScopeError>(asked, site, traced_problem);
  if (state.is_sharded) refuse<ConfigError>(asked, site, sharded_problem);
  if (state.guarded && state.buffer && state.buffer->workspace_ref.has_ended())
    refuse<ScopeError>(asked, site, state.buffer->workspace_ref.problem(describe(array)));
  return state;
}

const ArrayState& elements_for(std::string_view asked, const Array& array, const Site& site) {
  const ArrayState& state = state_for(asked, array, site);
  if (state.guarded && state.buffer) state.buffer->unpack(site);
  return state;
}

std::string describe(const Array& array) {
  if (!array.has_value()) return "no array";
  return to_string(array.dtype()) + (state_of(array).is_traced ? "[...]" : to_string(array.shape()));
}

// An atomic addition can take a fifth of a small op's time, and a process with one thread needs none.
Array::Array(const Array& other) noexcept : state_(detail::ArrayAccess::retain(other.state_)) {}

namespace {

/// It isn't inlined, so that `release` needn't save any registers.
[[gnu::noinline]] void delete_state(const ArrayState* state) noexcept { delete state; }

}  // namespace

void Array::release() noexcept {
  const std::int64_t handles = state_->handles.load(std::memory_order_acquire);
  if (handles > 1 && __libc_single_threaded != 0) {
    state_->handles.store(handles - 1, std::memory_order_relaxed);
  } else if (handles == 1 || state_->handles.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    if (!SpareArrays::keep(*state_)) delete_state(state_);
  }
}

namespace {

const Layout& known_layout(const Array& array) {
  const ArrayState& state = state_of(array);
  if (state.is_traced) throw ScopeError(fmt::format("Array: {}", traced_problem));
  return state.layout;
}

}  // namespace

const Dims& Array::shape() const& { return known_layout(*this).shape; }

const Dims& Array::strides() const& { return known_layout(*this).strides; }

std::int64_t Array::rank() const { return static_cast<std::int64_t>(known_layout(*this).rank()); }

std::int64_t Array::size() const { return known_layout(*this).size; }

DType Array::dtype() const { return state_of(*this).dtype; }

Device Array::device() const { return state_of(*this).device; }

Order Array::order() const { return known_layout(*this).order == StrideOrder::f ? Order::f : Order::c; }

std::int64_t Array::ews() const { return known_layout(*this).ews; }

bool Array::read_only() const { return state_of(*this).read_only; }

}  // namespace opx
