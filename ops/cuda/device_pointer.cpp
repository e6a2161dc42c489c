#include <exception>

#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/memory/workspaces.hpp"
#include "opx/cuda.hpp"

namespace opx::cuda {
namespace {

constexpr const char* asked = "cuda::DevicePointer";

/// Returns whether a single stride visits all the elements in that order.
bool counts_in(const Array& array, Order order) {
  const Array ordered = order == Order::c ? array : array.transpose();
  return array.ews() >= 1 && (array.size() == 0 || reshaped_strides(layout_of(ordered), {array.size()}));
}

/// Returns the array's own order, unless only the other order can be walked with a single stride.
Order natural_order(const Array& array) {
  const Order other = array.order() == Order::c ? Order::f : Order::c;
  return !counts_in(array, array.order()) && counts_in(array, other) ? other : array.order();
}

}  // namespace

struct DevicePointer::Lease {
  Array array;
  Access access;
  Order order;
  Site site;
  /// The array as a CPU array, if its elements are in host memory.
  Array host{};
  /// The array that the pointer refers to: `array` itself, or a dense copy.
  Array lent{};
  Stream stream = nullptr;
  int exceptions = std::uncaught_exceptions();

  [[nodiscard]] bool packed() const { return &state_of(lent) != &state_of(array); }
  [[nodiscard]] DeviceBuffer& buffer() const { return *device_buffer_of(state_of(lent)); }

  void begin(Device device, bool keeps_strides) {
    stream = open_gpu(device).current_stream(device);
    host = host_owned(array);
    if (!host.has_value()) bring_to_device(state_of(array), site);
    const bool in_place = !host.has_value() && (keeps_strides || counts_in(array, order));
    lent = in_place ? array : allocate(array.dtype(), array.shape(), order, device, asked, site);
    for (const Array* const each : {&array, &lent}) pin_in_workspace(state_of(*each).buffer);
    if (packed() && access != Access::write) {
      if (host.has_value()) {
        upload(host, lent, site);
      } else {
        copy_unobserved(array, lent);
      }
    }
    buffer().use_on_current_stream(access);
    note_queued(device);
    if (access == Access::read) return;
    state_of(array).buffer->provenance().set_lent(true);
    count_write_lease(buffer(), 1);
    note_written(buffer());
  }

  void end() const {
    if (access != Access::read) count_write_lease(buffer(), -1);
    if (gpu_backend().current_stream(lent.device()) != stream) {
      // The lease has outlived its `StreamScope`, or changed threads. An empty scope joins the two streams.
      gpu_backend().leave_stream(gpu_backend().enter_stream(stream, lent.device()));
    }
    buffer().use_on_current_stream(access);
    note_queued(lent.device());
    if (access == Access::read) return;
    if (host.has_value()) return download(lent, host, site);
    if (packed()) copy_unobserved(lent, array);
    refresh_loan(array, site);
  }
};

DevicePointer::DevicePointer(const Array& array, const LeaseOptions& options, Site site) {
  const ArrayState& state = elements_for(asked, array, site);
  const auto call = [&] { return fmt::format("{}({})", asked, describe(array)); };
  if (is_cpu(state.device) && !state.device_agnostic)
    refuse<DeviceError>(call(), site, "the array is on the cpu. Move it with to(Device::cuda()).");
  if (options.access != Access::read && (state.read_only || overlaps_itself(state.layout))) {
    refuse<ShapeError>(call(), site,
                       fmt::format("the array {}. Lease it with Access::read, or lease a copy() of it.",
                                   state.read_only ? "is read-only" : "overlaps itself"));
  }
  lease_ = std::make_unique<Lease>(
      Lease{array, options.access, options.order.value_or(natural_order(array)), site});
  on_behalf_of(asked, site, [&] {
    lease_->begin(is_cpu(state.device) ? default_gpu() : state.device, options.keeps_strides);
  });
}

DevicePointer::~DevicePointer() noexcept(false) {
  try {
    on_behalf_of(asked, lease_->site, [&] { lease_->end(); });
  } catch (const DeviceError&) {
    if (std::uncaught_exceptions() == lease_->exceptions) throw;
  }
}

void* DevicePointer::address() const { return state_of(lease_->lent).address(); }

const Dims& DevicePointer::strides() const { return lease_->lent.strides(); }

std::int64_t DevicePointer::increment() const {
  return counts_in(lease_->lent, order()) ? lease_->lent.ews() : 0;
}

std::int64_t DevicePointer::size() const { return lease_->lent.size(); }

Order DevicePointer::order() const { return lease_->order; }

bool DevicePointer::packed() const { return lease_->packed(); }

Device DevicePointer::device() const { return lease_->lent.device(); }

Stream DevicePointer::stream() const { return lease_->stream; }

void* DevicePointer::checked(DType dtype, bool writable, Site site) const {
  const auto call = [&] { return fmt::format("{}({})::get", asked, describe(lease_->array)); };
  if (dtype != lease_->array.dtype()) {
    refuse<DTypeError>(call(), site,
                       fmt::format("the pointer's type is {}, but the elements are {}. Ask for that type.",
                                   to_string(dtype), to_string(lease_->array.dtype())));
  }
  if (writable && lease_->access == Access::read)
    refuse<ShapeError>(call(), site, "the lease is for Access::read. Ask for get<const T>().");
  return address();
}

}  // namespace opx::cuda
