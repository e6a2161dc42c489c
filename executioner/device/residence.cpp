#include "executioner/device/residence.hpp"

#include <pthread.h>

#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "executioner/config/settings.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/panic/provenance.hpp"
#include "executioner/planner.hpp"
#include "executioner/profiling/observer.hpp"

namespace opx {
namespace {

using Fresh = HostSide::Fresh;
using Loan = HostSide::Loan;

/// A buffer's lock is held during a transfer, so a forked child may inherit it locked. The child can make no
/// transfer, so this one lock serves for all its buffers.
constinit std::mutex forked_child_mutex;
[[maybe_unused]] const int residence_child_handler =
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&forked_child_mutex); });

std::mutex& mutex_of(HostSide& host) {
  return cuda_backend->lost_to_fork() ? forked_child_mutex : host.mutex;
}

Array view_in(std::shared_ptr<Buffer> host_memory, const ArrayState& array) {
  const ArrayFlags flags{.read_only = array.read_only,
                         .guarded = host_memory->workspace_ref.cycle != nullptr};
  return make_array(std::move(host_memory), array.dtype, array.layout, array.offset, flags);
}

/// Returns the layout with its broadcast axes cut to 1, so that it has each element once.
Layout without_broadcast(const Layout& layout) {
  Dims shape = layout.shape;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0) shape[axis] = std::min<std::int64_t>(shape[axis], 1);
  }
  return {std::move(shape), layout.strides};
}

std::size_t compact_bytes(const Layout& compact, DType dtype) {
  return compact.size == 0 ? 0 : static_cast<std::size_t>((compact.highest + 1) * size_of(dtype));
}

bool same_strides(const Layout& left, const Layout& right) {
  for (std::size_t axis = 0; axis < left.rank(); ++axis) {
    if (left.shape[axis] > 1 && left.strides[axis] != right.strides[axis]) return false;
  }
  return true;
}

std::shared_ptr<Buffer> host_memory(std::size_t bytes) {
  try {
    return allocate_host_buffer(bytes);
  } catch (const std::bad_alloc&) {
    throw DeviceFault(fmt::format(
        "the host is out of memory for its copy, which needs {} bytes. Free other arrays, or work in pieces.",
        bytes));
  }
}

std::shared_ptr<DeviceBuffer> device_memory(std::size_t bytes, Device device) {
  std::shared_ptr<DeviceBuffer> buffer = open_gpu(device).make_buffer(bytes, device);
  buffer->take_memory();
  return buffer;
}

Array host_storage(const Layout& compact, DType dtype) {
  return make_array(host_memory(compact_bytes(compact, dtype)), dtype, compact);
}

void send(DeviceBuffer& buffer, std::int64_t offset, const std::byte* source, std::size_t bytes,
          const Site& site) {
  if (bytes == 0) return;
  const bool only_queued = bytes <= most_queued_upload_bytes;
  if (!only_queued) wait_for(buffer.device(), site);
  const HostTimer timer;
  buffer.upload(offset, source, bytes);
  timer.record(Transfer::to_device, site, bytes);
  if (only_queued) note_queued(buffer.device());
}

void fetch(DeviceBuffer& buffer, std::int64_t offset, std::byte* target, std::size_t bytes,
           const Site& site) {
  if (bytes == 0) return;
  wait_for(buffer.device(), site);
  const HostTimer timer;
  buffer.download(offset, target, bytes);
  timer.record(Transfer::to_host, site, bytes);
}

}  // namespace

Array host_owned(const Array& array) {
  const ArrayState& state = state_of(array);
  DeviceBuffer* const buffer = device_buffer_of(state);
  if (buffer == nullptr) return view_in(state.buffer, state);
  const std::lock_guard lock(mutex_of(buffer->host));
  return buffer->host.loan == Loan::write ? view_in(buffer->host.memory, state) : Array();
}

void bring_to_device(const ArrayState& array, const Site& site) {
  DeviceBuffer& buffer = *device_buffer_of(array);
  buffer.take_memory();
  const std::lock_guard lock(mutex_of(buffer.host));
  if (buffer.host.fresh != Fresh::host) return;
  send(buffer, 0, buffer.host.memory->address(), buffer.own_bytes.value_or(0), site);
  buffer.host.fresh = Fresh::both;
}

void note_written(DeviceBuffer& buffer) {
  const std::lock_guard lock(mutex_of(buffer.host));
  if (buffer.host.loan != Loan::none) return;  // `refresh_loan` follows.
  buffer.host.fresh = Fresh::device;
  buffer.host.memory.reset();
}

void count_write_lease(DeviceBuffer& buffer, int change) {
  const std::lock_guard lock(mutex_of(buffer.host));
  buffer.host.write_leases += change;
}

bool refresh_loan(const Array& array, const Site& site) {
  const ArrayState& state = state_of(array);
  HostSide& host = device_buffer_of(state)->host;
  const std::lock_guard lock(mutex_of(host));
  if (host.loan == Loan::none) return false;
  download(array, view_in(host.memory, state), site);
  return true;
}

Array storage_for(const Array& host, Device device) {
  const Layout compact = compact_layout(without_broadcast(layout_of(host)));
  return make_array(device_memory(compact_bytes(compact, host.dtype()), device), host.dtype(),
                    {host.shape(), compact.strides});
}

Array stage(const Array& host, Device device, const Site& site) {
  const ArrayState& state = state_of(host);
  const Layout& layout = state.layout;
  if (layout.highest - layout.lowest + 1 >= without_broadcast(layout).size) {
    Array storage = storage_for(host, device);
    upload(host, storage, site);
    return storage;
  }
  // The array overlaps itself, as a sliding window does.
  const auto bytes = static_cast<std::size_t>(state.span_end - state.span_begin);
  const std::shared_ptr<DeviceBuffer> buffer = device_memory(bytes, device);
  send(*buffer, 0, state.buffer->address() + state.span_begin, bytes, site);
  return make_array(buffer, state.dtype, layout, -layout.lowest, {device});
}

void upload(const Array& host, const Array& target, const Site& site) {
  const Layout compact = without_broadcast(layout_of(target));
  if (compact.size == 0) return;
  Array packed = host;
  if (!same_strides(compact, layout_of(host))) {
    packed = host_storage(compact, host.dtype());
    copy_unobserved(make_view(host, {compact.shape, host.strides()}), packed);
  }
  send(*device_buffer_of(state_of(target)), 0, state_of(packed).address(),
       compact_bytes(compact, host.dtype()), site);
}

void download(const Array& source, const Array& host, const Site& site) {
  if (source.size() == 0) return;
  Array packed = source;
  if (!same_strides(layout_of(source), compact_layout(layout_of(source))) ||
      without_broadcast(layout_of(source)).size != source.size()) {
    packed = storage_for(host, source.device());
    copy_unobserved(source, packed);
  }
  const ArrayState& state = state_of(packed);
  const bool lands_in_place = same_strides(state.layout, layout_of(host));
  const Array landed = lands_in_place ? host : host_storage(state.layout, state.dtype);
  fetch(*device_buffer_of(state), state.offset * size_of(state.dtype), state_of(landed).address(),
        compact_bytes(state.layout, state.dtype), site);
  if (!lands_in_place) copy_unobserved(landed, host);
}

Array fresh_on_host(const Array& array) {
  const ArrayState& state = state_of(array);
  DeviceBuffer* const buffer = device_buffer_of(state);
  if (buffer == nullptr) return view_in(state.buffer, state);
  const std::lock_guard lock(mutex_of(buffer->host));
  const bool fresh = buffer->host.fresh != Fresh::device && buffer->host.write_leases == 0;
  return fresh ? view_in(buffer->host.memory, state) : Array();
}

Array bring_to_host(const Array& array, Loan loan, const Site& site) {
  const ArrayState& state = state_of(array);
  DeviceBuffer& buffer = *device_buffer_of(state);
  HostSide& host = buffer.host;
  const std::lock_guard lock(mutex_of(host));
  if (loan == Loan::none && host.write_leases > 0) return {};
  if (host.fresh == Fresh::device) {
    const std::size_t bytes = buffer.own_bytes.value_or(0);
    std::shared_ptr<Buffer> memory = host_memory(bytes);
    // With no device memory yet, the elements were never set.
    const bool has_elements = buffer.address() != nullptr;
    if (has_elements) fetch(buffer, 0, memory->address(), bytes, site);
    host.memory = std::move(memory);
    host.fresh = has_elements ? Fresh::both : Fresh::host;
  }
  host.loan = std::max(host.loan, loan);
  return view_in(host.memory, state);
}

Array settle(Array fresh, Device device, std::string_view asked, const Site& site) {
  if (is_cpu(device)) return fresh;
  const bool delayed = settings().memory_model == cuda::MemoryModel::delayed;
  const ArrayState& host = state_of(fresh);
  const Array storage = allocate(host.dtype, host.layout.shape, Order::c, device, asked, site,
                                 delayed ? Take::at_first_use : Take::now);
  DeviceBuffer& buffer = *device_buffer_of(state_of(storage));
  if (delayed) {
    buffer.host.memory = host.buffer;
    buffer.host.fresh = Fresh::host;
  } else {
    on_behalf_of(asked, site, [&] { send(buffer, 0, host.address(), buffer.own_bytes.value_or(0), site); });
  }
  return with_provenance_of(fresh, make_view(storage, host.layout));
}

void copy_unobserved(const Array& from, const Array& to) {
  if (to.size() == 0) return;
  MapPlan plan;
  plan_map(&state_of(from), nullptr, nullptr, state_of(to), plan);
  if (DeviceBuffer* const buffer = device_buffer_of(state_of(to))) {
    note_queued(buffer->device());
    if constexpr (has_cuda) cuda::run(plan, {});
    note_written(*buffer);
  } else {
    cpu::run(plan, {.threads = settings().threads});
  }
}

}  // namespace opx
