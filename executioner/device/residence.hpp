#pragma once

// Where an array's fresh elements are, and moving them to where they are needed. `site` is for the profile.
// All of this may throw `DeviceFault`, and none of it a `Panic`.

#include <cstddef>
#include <cstdint>

#include "array/state.hpp"
#include "backends/device_backend.hpp"

namespace opx {

/// Null for host memory.
inline DeviceBuffer* device_buffer_of(const ArrayState& array) {
  return array.buffer->device() == Device::cpu() ? nullptr : static_cast<DeviceBuffer*>(array.buffer.get());
}

/// The same elements as an array of the CPU's, if the host may have changed them unseen: they are wrapped, or
/// `data` has lent them out. Otherwise a handle to nothing, and the array is resident on its device.
Array host_owned(const Array& array);

/// Has a resident array's device take its memory, and brings its elements there if they aren't.
void bring_to_device(const ArrayState& array, const Site& site);
/// Call it once work that writes the buffer has been queued.
void note_written(DeviceBuffer& buffer);
/// For a lease that lets the host's kernels write the buffer: 1 as it begins, and -1 as it ends.
void count_write_lease(DeviceBuffer& buffer, int change);
/// After writing a resident array: if the host has a pointer to it, waits, and makes what that sees true.
/// Says whether it did.
bool refresh_loan(const Array& array, const Site& site);

/// Room on a device for what is in `host`, in the same order but with no gaps. What is broadcast stays so.
Array room_for(const Array& host, Device device);
/// A copy on a device, for reading, in as little memory as it can have.
Array stage(const Array& host, Device device, const Site& site);
/// `target` is such room for `host`.
void upload(const Array& host, const Array& target, const Site& site);
/// `source` is resident, and `host` has its shape and dtype and doesn't overlap itself. It waits.
void download(const Array& source, const Array& host, const Site& site);

/// The same elements as an array of the CPU's, if they are fresh there; otherwise a handle to nothing.
Array fresh_on_host(const Array& array);
/// Brings a whole buffer of opx's own to the host, unless it is fresh there, and gives the array's
/// elements. With no loan, it gives a handle to nothing while a lease may write them.
Array bring_to_host(const Array& array, HostSide::Loan loan, const Site& site);

/// Gives a device's array with the elements of a dense one of the CPU's. Under the delayed memory model it
/// takes over the buffer, which nobody else may have.
Array settle(Array fresh, Device device, std::string_view asked, const Site& site);

/// A copy that is no op of the host's, between arrays that are in the same device's memory and don't overlap.
/// It broadcasts and converts.
void copy_apart(const Array& from, const Array& to);

}  // namespace opx
