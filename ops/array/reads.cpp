// This file defines the members of Array that give elements to the caller or move them to another device.

#include "ops/array/reads.hpp"

#include <algorithm>
#include <bit>

#include "array/elements/convert.hpp"
#include "array/elements/strings.hpp"
#include "array/shard.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/device/queue.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/memory/workspaces.hpp"
#include "executioner/panic/provenance.hpp"
#include "executioner/shadow/shadow.hpp"
#include "ops/array/copies.hpp"
#include "opx/creation.hpp"

namespace opx {
namespace {

/// A buffer up to this size is fetched whole: a round trip to the device takes about as long as moving it,
/// and a program that reads one element often reads the next.
constexpr std::size_t most_fetched_whole = std::size_t{1} << 20U;

/// Returns whether the caller asks for strings. Refuses to convert between text and numbers.
bool reads_text(const char* asked, const Array& array, DType dtype, const Site& site) {
  if (is_text(&array) == (dtype == DType::utf8)) return dtype == DType::utf8;
  refuse<DTypeError>(fmt::format("{}({})", asked, describe(array)), site,
                     is_text(&array) ? text_abilities : "the elements are numbers. Read them as such.");
}

void read_element(const char* asked, const Array& array, std::int64_t offset, DType dtype, void* value,
                  const Site& site, const HostTimer& timer) {
  const Constant element = ElementReader(asked, array, site).at(offset);
  if (reads_text(asked, array, dtype, site)) {
    *static_cast<std::string*>(value) = std::bit_cast<std::string_view>(element.bytes);
    return;
  }
  const DefaultFloatMode float_mode;
  convert_element(element.bytes.data(), array.dtype(), value, dtype);
  // The profile doesn't count reading an array's only element, such as a loss, since there is no better way.
  if (array.size() > 1 || state_of(array).offset != 0) timer.record_element(asked, site);
}

/// Copies an array from a GPU's memory into a new CPU array.
Array fetched(const char* asked, const Array& array, const Site& site) {
  wait_for_queued(asked, site);
  Array host = allocate(array.dtype(), array.shape(), array.order(), Device::cpu(), asked, site);
  on_behalf_of(asked, site, [&] {
    if (const Array fresh = fresh_on_host(array); fresh.has_value()) return copy_unobserved(fresh, host);
    bring_to_device(state_of(array), site);
    download(array, host, site);
  });
  return with_provenance_of(array, std::move(host));
}

}  // namespace

Array on_host(const char* asked, const Array& array, const Site& site) {
  const ArrayState& state = elements_for(asked, array, site);
  if (device_buffer_of(state) != nullptr) return fetched(asked, array, site);
  shadow::note_read(array);
  return is_cpu(state.device) && !state.device_agnostic ? array : host_owned(array);
}

ElementReader::ElementReader(const char* asked, const Array& array, const Site& site)
    : asked_(asked), site_(site), array_(array) {
  const DeviceBuffer* const buffer = device_buffer_of(elements_for(asked, array, site));
  if (buffer == nullptr) {
    shadow::note_read(array);
    return;
  }
  wait_for_queued(asked, site);
  const bool whole =
      buffer->own_bytes && (*buffer->own_bytes <= most_fetched_whole || buffer->address() == nullptr);
  const Array host = on_behalf_of(asked, site, [&] {
    return whole ? bring_to_host(array, HostSide::Loan::none, site) : fresh_on_host(array);
  });
  if (host.has_value()) array_ = host;
}

Constant ElementReader::at(std::int64_t offset) const {
  const ArrayState& state = state_of(array_);
  Constant element{};
  if (device_buffer_of(state) == nullptr) {
    std::copy_n(state.address() + offset * size_of(state.dtype), size_of(state.dtype), element.bytes.begin());
    return element;
  }
  const Layout one = dense_layout({}, Order::c);
  const Array host = make_array(borrow_host_buffer(element.bytes.data(), nullptr), state.dtype, one);
  on_behalf_of(asked_, site_, [&] { download(make_view(array_, one, offset), host, site_); });
  return element;
}

namespace {

Array to_device(const Array& x, Device device, const Site& site) {
  const ArrayState& state = elements_for("to", x, site);
  if (state.dtype == DType::utf8 && !is_cpu(device))
    refuse<DTypeError>("to(" + describe(x) + ")", site, "text stays on the CPU. Move only numbers.");
  if (const auto problem = device_problem(device))
    refuse<DeviceError>("to(" + describe(x) + ")", site, *problem);
  if (is_cpu(device)) return on_host("to", x, site);
  if (device == state.buffer->device()) return x;

  if (device_buffer_of(state) != nullptr) return settle(fetched("to", x, site), device, "to", site);
  const Array host = host_owned(x);
  if (state.layout.ews != 1 || cuda::memory_model() == cuda::MemoryModel::delayed) {
    Array dense = allocate(x.dtype(), x.shape(), x.order(), Device::cpu(), "to", site);
    on_behalf_of("to", site, [&] { copy_unobserved(host, dense); });
    return settle(with_provenance_of(host, std::move(dense)), device, "to", site);
  }
  return settle(host, device, "to", site);
}

}  // namespace

Array Array::to(Device device, Site site) const {
  return map_local_elements(*this, [&](const Array& local) { return to_device(local, device, site); });
}

namespace {

/// Gives the program a pointer to element 0. `asked` is "data" or "span".
void* lend_elements(const char* asked, const Array& array, DType dtype, bool writable, const Site& site) {
  const ArrayState& state = elements_for(asked, array, site);
  const auto call = [&] { return fmt::format("{}({})", asked, describe(array)); };
  if (dtype != state.dtype) {
    refuse<DTypeError>(call(), site,
                       fmt::format("the pointer's type is {}, but the elements are {}. Ask for that type, or "
                                   "convert with astype or to_vector.",
                                   to_string(dtype), to_string(state.dtype)));
  }
  if (writable && state.read_only) {
    refuse<ShapeError>(
        call(), site,
        fmt::format("the array is read-only, since it wraps a const pointer. Ask for {}<const T>().", asked));
  }
  const DeviceBuffer* const buffer = device_buffer_of(state);
  if (buffer != nullptr) wait_for_queued(asked, site);
  if (writable) note_loan(array, asked, site);
  if (buffer == nullptr) {
    shadow::note_read(array);
    pin_in_workspace(state.buffer);
    return state.address();
  }
  if (!buffer->own_bytes) {
    refuse<DeviceError>(call(), site,
                        "the array wraps device memory, so no host pointer could stay true. Use "
                        "to(Device::cpu()) for a copy, or cuda::DevicePointer.");
  }
  const HostSide::Loan loan = writable ? HostSide::Loan::write : HostSide::Loan::read;
  const Array host = on_behalf_of(asked, site, [&] { return bring_to_host(array, loan, site); });
  // Under the delayed memory model, the host's copy may be a workspace's too.
  pin_in_workspace(state_of(host).buffer);
  return state_of(host).address();
}

}  // namespace

void* Array::host_pointer(DType dtype, bool writable, Site site) const {
  return lend_elements("data", *this, dtype, writable, site);
}

void* Array::contiguous_host_pointer(DType dtype, bool writable, Site site) const {
  const Layout& layout = state_for("span", *this, site).layout;
  if (layout.size > 0 && !layout.dense_c) {
    refuse<ShapeError>(
        "span(" + describe(*this) + ")", site,
        fmt::format("the strides are {}, so the elements aren't contiguous in row-major order. "
                    "Take the span of copy(), or use data() with the strides.",
                    to_string(layout.strides)));
  }
  return lend_elements("span", *this, dtype, writable, site);
}

void* detail::host_address(const Array& x, Site site) {
  if (is_text(&x)) refuse<DTypeError>("data(" + describe(x) + ")", site, text_abilities);
  return visit_dtype(state_for("data", x, site).dtype, [&]<class T>(T /*type*/) -> void* {
    return x.read_only() ? const_cast<T*>(x.data<const T>(site)) : x.data<T>(site);
  });
}

bool detail::is_on_host(const Array& x, Site site) {
  const ArrayState& state = state_for("data", x, site);
  return device_buffer_of(state) == nullptr || host_owned(x).has_value();
}

void Array::read_item(DType dtype, void* value, Site site) const {
  const HostTimer timer;
  if (elements_for("item", *this, site).layout.size != 1) {
    refuse<ShapeError>("item(" + describe(*this) + ")", site,
                       fmt::format("it has {} elements, not one. Use at or to_vector.", size()));
  }
  read_element("item", *this, 0, dtype, value, site, timer);
}

void Array::read_at(const Dims& index, DType dtype, void* value, Site site) const {
  const HostTimer timer;
  const Layout& layout = elements_for("at", *this, site).layout;
  bool valid = index.size() == layout.rank();
  std::int64_t offset = 0;
  for (std::size_t axis = 0; valid && axis < layout.rank(); ++axis) {
    const std::optional<std::size_t> place =
        wrap_index(index[axis], static_cast<std::size_t>(layout.shape[axis]));
    valid = place.has_value();
    offset += static_cast<std::int64_t>(place.value_or(0)) * layout.strides[axis];
  }
  if (!valid) {
    refuse<ShapeError>(
        "at(" + describe(*this) + ")", site,
        fmt::format("there is no element {}. Give each of the {} axes an index below its extent.",
                    to_string(index), rank()));
  }
  read_element("at", *this, offset, dtype, value, site, timer);
}

void Array::read_all(DType dtype, void* values, Site site) const {
  const Array host = on_host("to_vector", *this, site);
  if (reads_text("to_vector", host, dtype, site)) {
    std::ranges::copy(strings_of(host), static_cast<std::string*>(values));
    return;
  }
  copy_converting(host, wrap(values, dtype, host.shape(), {}, {}, site), site);
}

}  // namespace opx
