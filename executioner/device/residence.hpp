#pragma once

// These functions track which side has an array's fresh elements, and move them to where they are needed.
// `site` is for the profile. They may throw `DeviceFault`, but never `Panic`.
//
// Memory that the program can change unseen is uploaded for each op. ND4J trusts a program to ask again
// before each access, but here a kept `data<T>()` pointer would then read stale values with no error. Such an
// array is packed on the host first, since opx may not touch the gaps of a wrapped view.

#include "array/state.hpp"
#include "backends/device_backend.hpp"

namespace opx {

/// Returns null for host memory.
inline DeviceBuffer* device_buffer_of(const ArrayState& array) {
  return array.buffer->device() == Device::cpu() ? nullptr : static_cast<DeviceBuffer*>(array.buffer.get());
}

/// Returns the elements as a CPU array if the program may have changed them unseen: they are wrapped, or
/// `data` has lent them out. Otherwise the array is resident on its device, and this is a handle to nothing.
Array host_owned(const Array& array);

/// Allocates a resident array's device memory if need be, and uploads its elements if the host's are newer.
void bring_to_device(const ArrayState& array, const Site& site);
/// Call it once work that writes the buffer has been queued.
void note_written(DeviceBuffer& buffer);
/// Counts a lease that lets the program's kernels write the buffer: 1 as it begins, and -1 as it ends.
void count_write_lease(DeviceBuffer& buffer, int change);
/// Call it after writing a resident array. If the program has a pointer to it, this waits, updates the memory
/// behind that pointer and returns true.
bool refresh_loan(const Array& array, const Site& site);

/// Allocates device memory for `host`'s elements, in the same order but with no gaps. Broadcast axes stay so.
Array storage_for(const Array& host, Device device);
/// Returns a read-only copy on a device, in as little memory as possible.
Array stage(const Array& host, Device device, const Site& site);
/// `target` must come from `storage_for(host, ...)`.
void upload(const Array& host, const Array& target, const Site& site);
/// `source` is resident, and `host` has its shape and dtype and doesn't overlap itself. It waits.
void download(const Array& source, const Array& host, const Site& site);

/// Returns the elements as a CPU array if they are fresh there, or else a handle to nothing.
Array fresh_on_host(const Array& array);
/// Brings a whole buffer of opx's own to the host, unless it is fresh there, and returns the array's
/// elements. With no loan, it returns a handle to nothing while a lease may write them.
Array bring_to_host(const Array& array, HostSide::Loan loan, const Site& site);

/// Returns an array on `device` with the elements of a dense CPU array. Under the delayed memory model it
/// takes over the buffer, which nothing else may share.
Array settle(Array fresh, Device device, std::string_view asked, const Site& site);

/// Copies without profiling or panicking. The arrays must be in the same device's memory and not overlap. It
/// broadcasts and converts.
void copy_unobserved(const Array& from, const Array& to);

}  // namespace opx
