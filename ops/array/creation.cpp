#include "opx/creation.hpp"

#include <algorithm>
#include <cmath>

#include "array/refusal.hpp"
#include "array/shard.hpp"
#include "array/state.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/panic/provenance.hpp"
#include "ops/array/copies.hpp"
#include "ops/array/host_creation.hpp"

namespace opx {
namespace {

Array create(const char* asked, const Dims& shape, const CreationOptions& options, const Site& site) {
  const bool delayed = cuda::memory_model() == cuda::MemoryModel::delayed;
  return allocate(options.dtype.value_or(default_dtype()), shape, options.order,
                  options.device.value_or(default_device()), asked, site,
                  delayed ? Take::at_first_use : Take::now);
}

/// `fill` gets the array on its device if `anywhere` is set and the memory model is immediate. Otherwise it
/// gets the array on the host.
template <class Fill>
Array create_by(const char* asked, const Dims& shape, CreationOptions options, const Site& site,
                bool anywhere, const Fill& fill) {
  const Device device = options.device.value_or(default_device());
  const bool in_place = is_cpu(device) || (anywhere && cuda::memory_model() == cuda::MemoryModel::immediate);
  options.device = in_place ? device : Device::cpu();
  Array x = create(asked, shape, options, site);
  fill(x);
  return in_place ? x : settle(std::move(x), device, asked, site);
}

Array create_filled(const char* asked, const Dims& shape, const Scalar& value, const CreationOptions& options,
                    const Site& site) {
  return create_by(asked, shape, options, site, true, [&](const Array& x) { fill_new(x, value, site); });
}

CreationOptions options_like(const char* asked, const Array& x, const Site& site) {
  const ArrayState& state = state_for(asked, x, site);
  return {state.dtype, x.order(), state.device};
}

/// Refuses a pointer, dtype, shape or strides that can't be wrapped.
Layout layout_to_wrap(const char* asked, const void* first, DType dtype, DType aligned_as, const Dims& shape,
                      const Dims& strides, const Site& site) {
  if (!dtypes::storable.has(dtype)) refuse<DTypeError>(asked, site, unstorable_problem(dtype));
  if (const auto problem = shape_problem(shape)) refuse<ShapeError>(asked, site, *problem);
  if (const auto problem = strides.empty() ? std::nullopt : strides_problem(shape, strides))
    refuse<ShapeError>(asked, site, *problem);
  Layout layout = strides.empty() ? dense_layout(shape, Order::c) : Layout(shape, strides);
  if (first == nullptr && layout.size > 0)
    refuse<ShapeError>(asked, site,
                       "the pointer is null, but the shape has elements. Point it at element 0.");
  if (reinterpret_cast<std::uintptr_t>(first) % static_cast<std::uintptr_t>(size_of(aligned_as)) != 0) {
    refuse<DTypeError>(
        asked, site,
        fmt::format("the pointer isn't aligned to the {} bytes of {}. Copy the data to memory that is.",
                    size_of(aligned_as), to_string(dtype)));
  }
  return layout;
}

}  // namespace

Array empty(const Dims& shape, const CreationOptions& options, Site site) {
  if (!has_any(mode(), Mode::poison) || !dtypes::inexact.has(options.dtype.value_or(default_dtype()))) {
    Array unwritten = create("empty", shape, options, site);
    state_of(unwritten).buffer->provenance().set_unwritten();
    return unwritten;
  }
  const ModeScope unobserved(Mode::disabled);
  const bool is_complex = dtypes::complexes.has(options.dtype.value_or(default_dtype()));
  Array x = create_filled("empty", shape, std::complex<float>(NAN, is_complex ? NAN : 0), options, site);
  begin_provenance(x, Origin::Kind::poison, "empty", site);
  return x;
}

Array zeros(const Dims& shape, const CreationOptions& options, Site site) {
  return create_filled("zeros", shape, 0, options, site);
}

Array ones(const Dims& shape, const CreationOptions& options, Site site) {
  return create_filled("ones", shape, 1, options, site);
}

Array full(const Dims& shape, const Scalar& value, const CreationOptions& options, Site site) {
  return create_filled("full", shape, value, options, site);
}

Array full_like(const Array& x, const Scalar& value, Site site) {
  return map_local_elements(x, [&](const Array& part) {
    const CreationOptions options = options_like("full_like", part, site);
    return create_filled("full_like", part.shape(), value, options, site);
  });
}

Array empty_like(const Array& x, Site site) {
  return map_local_elements(x, [&](const Array& part) {
    const CreationOptions options = options_like("empty_like", part, site);
    return empty(part.shape(), options, site);
  });
}

Array eye(std::int64_t n, const CreationOptions& options, Site site) {
  return create_by("eye", {n, n}, options, site, true, [&](const Array& x) {
    fill_new(x, 0, site);
    const ModeScope unobserved(Mode::disabled);  // The profile would blame the caller for the stride.
    fill_new(make_view(x, {{n}, {n + 1}}), 1, site);
  });
}

Array create_on_host(const char* asked, const Dims& shape, const CreationOptions& options, const Site& site,
                     const std::function<void(const Array&)>& fill) {
  return create_by(asked, shape, options, site, false, fill);
}

Array detail::copy_values(const void* values, std::size_t count, DType dtype, const Dims& shape, Site site) {
  if (!shape_problem(shape) && dense_layout(shape, Order::c).size != static_cast<std::int64_t>(count)) {
    refuse<ShapeError>("array", site,
                       fmt::format("{} values don't fill the shape {}. Its extents must multiply to that.",
                                   count, to_string(shape)));
  }
  return create_by("array", shape, {.dtype = dtype}, site, false, [&](const Array& x) {
    std::copy_n(static_cast<const std::byte*>(values), x.size() * size_of(dtype), state_of(x).address());
    begin_provenance(x, Origin::Kind::entry, "array", site);
  });
}

void detail::check_pointee_size(const char* asked, std::size_t bytes, DType dtype, Site site) {
  if (!dtypes::storable.has(dtype)) refuse<DTypeError>(asked, site, unstorable_problem(dtype));
  if (static_cast<std::int64_t>(bytes) == size_of(dtype)) return;
  refuse<DTypeError>(
      asked, site,
      fmt::format("the pointer is to a type of {} byte(s), but an element of {} has {}.\nWrap it "
                  "as its own type and convert with astype. If the memory does hold {}, cast "
                  "the pointer to void*.",
                  bytes, to_string(dtype), size_of(dtype), to_string(dtype)));
}

Array detail::wrap_memory(const void* first, DType dtype, bool read_only, const Dims& shape,
                          const Dims& strides, std::shared_ptr<const void> owner, Site site) {
  Layout layout = layout_to_wrap("wrap", first, dtype, part_dtype(dtype), shape, strides, site);
  // `read_only` keeps it from being written.
  Array x =
      make_array(borrow_host_buffer(const_cast<void*>(first), std::move(owner)), dtype, std::move(layout), 0,
                 {.device = default_device(), .read_only = read_only, .device_agnostic = true});
  begin_provenance(x, Origin::Kind::entry, "wrap", site);
  return x;
}

Array cuda::detail::wrap_memory(const void* first, DType dtype, bool read_only, const Dims& shape,
                                const Dims& strides, std::shared_ptr<const void> owner, Site site) {
  Layout layout = layout_to_wrap("cuda::wrap", first, dtype, dtype, shape, strides, site);
  if (first == nullptr) return allocate(dtype, shape, Order::c, default_gpu(), "cuda::wrap", site);
  std::shared_ptr<Buffer> buffer = on_behalf_of(
      "cuda::wrap", site, [&] { return gpu_backend().borrow(const_cast<void*>(first), std::move(owner)); });
  const ArrayFlags flags{.device = buffer->device(), .read_only = read_only};
  Array x = make_array(std::move(buffer), dtype, std::move(layout), 0, flags);
  begin_provenance(x, Origin::Kind::entry, "cuda::wrap", site);
  return x;
}

}  // namespace opx
