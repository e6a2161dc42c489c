#include "opx/creation.hpp"

#include <algorithm>
#include <cmath>

#include "array/elements/constant.hpp"
#include "array/elements/convert.hpp"
#include "array/refusal.hpp"
#include "array/state.hpp"
#include "executioner/ancestry.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/config/settings.hpp"
#include "ops/array/copies.hpp"
#include "support/process/float_mode.hpp"

namespace opx {
namespace {

Array create(const char* asked, const Dims& shape, const CreationOptions& options, const Site& site) {
  const bool delayed = cuda::memory_model() == cuda::MemoryModel::delayed;
  return allocate(options.dtype.value_or(default_dtype()), shape, options.order,
                  options.device.value_or(default_device()), asked, site,
                  delayed ? Take::at_first_use : Take::now);
}

/// `fill` is given the array where it is to be filled: on its device if `anywhere`, unless that is to take no
/// memory yet; otherwise on the host.
template <class Fill>
Array create_by(const char* asked, const Dims& shape, CreationOptions options, const Site& site,
                bool anywhere, Fill fill) {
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

template <class Element>
Array generate(const char* asked, std::int64_t count, const CreationOptions& options, const Site& site,
               Element element) {
  return create_by(asked, {count}, options, site, false, [&](const Array& x) {
    visit_dtype(x.dtype(), [&]<class T>(T /*type*/) {
      T* const values = reinterpret_cast<T*>(state_of(x).address());
      for (std::int64_t i = 0; i < count; ++i) values[i] = convert<T>(element(i));
    });
  });
}

/// Refuses what can't be wrapped.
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

double finite_number(const char* asked, const Scalar& number, const Site& site) {
  const std::optional<Constant> held = to_constant(number, DType::f64);
  if (!held || !std::isfinite(held->as<double>()))
    refuse<DTypeError>(asked, site,
                       fmt::format("it was given {}. Use finite, real numbers.", to_string(number)));
  return held->as<double>();
}

/// Wide enough for the difference of any two 64-bit integers.
__extension__ using WideInteger = __int128;

WideInteger whole_number(const Scalar& number, DType dtype, const Site& site) {
  if (const auto held = to_constant(number, DType::i64)) return held->as<std::int64_t>();
  if (const auto held = to_constant(number, DType::u64)) return held->as<std::uint64_t>();
  refuse<DTypeError>("arange", site,
                     fmt::format("it was given {}, but the dtype is {}. Use whole numbers, or a float dtype.",
                                 to_string(number), to_string(dtype)));
}

Array integer_range(WideInteger start, WideInteger stop, WideInteger step, DType dtype,
                    const CreationOptions& options, const Site& site) {
  const WideInteger count = std::max<WideInteger>((stop - start + step - (step > 0 ? 1 : -1)) / step, 0);
  for (const WideInteger end : {start, start + (count - 1) * step}) {
    const Scalar value =
        end < 0 ? Scalar(static_cast<std::int64_t>(end)) : Scalar(static_cast<std::uint64_t>(end));
    if (count > 0 && !to_constant(value, dtype)) {
      refuse<DTypeError>("arange", site,
                         fmt::format("the range has {}, which {} can't hold. Use a wider dtype.",
                                     to_string(value), to_string(dtype)));
    }
  }
  return generate("arange", static_cast<std::int64_t>(std::min<WideInteger>(count, INT64_MAX)), options, site,
                  [&](std::int64_t i) { return static_cast<std::uint64_t>(start + i * step); });
}

}  // namespace

Array empty(const Dims& shape, const CreationOptions& options, Site site) {
  if (!has_any(mode(), Mode::poison) || !dtypes::inexact.has(options.dtype.value_or(default_dtype())))
    return create("empty", shape, options, site);
  const ModeScope unobserved(Mode::disabled);
  const bool is_complex = dtypes::complexes.has(options.dtype.value_or(default_dtype()));
  Array x = create_filled("empty", shape, std::complex<float>(NAN, is_complex ? NAN : 0), options, site);
  begin_story(x, Origin::Kind::poison, "empty", site);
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

Array eye(std::int64_t n, const CreationOptions& options, Site site) {
  return create_by("eye", {n, n}, options, site, true, [&](const Array& x) {
    fill_new(x, 0, site);
    const ModeScope unobserved(Mode::disabled);  // The profile would hold the stride against the host's line.
    fill_new(make_view(x, {{n}, {n + 1}}), 1, site);
  });
}

Array arange(const Scalar& start, const Scalar& stop, const Scalar& step, const CreationOptions& options,
             Site site) {
  const DefaultFloatMode float_mode;
  const double stride = finite_number("arange", step, site);
  if (stride == 0) refuse<ShapeError>("arange", site, "the step is 0. Use a positive or a negative one.");
  const DType dtype = options.dtype.value_or(default_dtype());
  if (dtypes::integers.has(dtype) || dtype == DType::boolean) {
    return integer_range(whole_number(start, dtype, site), whole_number(stop, dtype, site),
                         whole_number(step, dtype, site), dtype, options, site);
  }
  const double first = finite_number("arange", start, site);
  const double count = std::max(std::ceil((finite_number("arange", stop, site) - first) / stride), 0.0);
  return generate("arange", convert<std::int64_t>(count), options, site,
                  [&](std::int64_t i) { return first + static_cast<double>(i) * stride; });
}

Array arange(const Scalar& start, const Scalar& stop, const CreationOptions& options, Site site) {
  return arange(start, stop, 1, options, site);
}

Array arange(const Scalar& stop, const CreationOptions& options, Site site) {
  return arange(0, stop, 1, options, site);
}

Array linspace(const Scalar& start, const Scalar& stop, std::int64_t count, const CreationOptions& options,
               Site site) {
  const DefaultFloatMode float_mode;
  if (const DType dtype = options.dtype.value_or(default_dtype()); !dtypes::floats.has(dtype)) {
    refuse<DTypeError>("linspace", site,
                       fmt::format("the dtype is {}. Use one of {}, or arange.", to_string(dtype),
                                   to_string(dtypes::floats)));
  }
  const double first = finite_number("linspace", start, site);
  const double last = finite_number("linspace", stop, site);
  const double steps = static_cast<double>(std::max<std::int64_t>(count, 2) - 1);
  const double stride = (last - first) / steps;
  return generate("linspace", count, options, site, [&](std::int64_t i) {
    const auto position = static_cast<double>(i);
    return position == steps || std::isinf(stride) ? std::lerp(first, last, position / steps)
                                                   : first + position * stride;
  });
}

Array detail::copy_values(const void* values, std::size_t count, DType dtype, const Dims& shape, Site site) {
  if (!shape_problem(shape) && dense_layout(shape, Order::c).size != static_cast<std::int64_t>(count)) {
    refuse<ShapeError>("array", site,
                       fmt::format("{} values don't fill the shape {}. Its extents must multiply to that.",
                                   count, to_string(shape)));
  }
  return create_by("array", shape, {.dtype = dtype}, site, false, [&](const Array& x) {
    std::copy_n(static_cast<const std::byte*>(values), x.size() * size_of(dtype), state_of(x).address());
    begin_story(x, Origin::Kind::entry, "array", site);
  });
}

Array detail::wrap_memory(const void* first, DType dtype, bool read_only, const Dims& shape,
                          const Dims& strides, std::shared_ptr<const void> owner, Site site) {
  Layout layout = layout_to_wrap("wrap", first, dtype, part_dtype(dtype), shape, strides, site);
  // `read_only` keeps it from being written.
  Array x =
      make_array(borrow_host_buffer(const_cast<void*>(first), std::move(owner)), dtype, std::move(layout), 0,
                 {.device = default_device(), .read_only = read_only, .roams = true});
  begin_story(x, Origin::Kind::entry, "wrap", site);
  return x;
}

Array cuda::detail::wrap_memory(const void* first, DType dtype, bool read_only, const Dims& shape,
                                const Dims& strides, std::shared_ptr<const void> owner, Site site) {
  Layout layout = layout_to_wrap("cuda::wrap", first, dtype, dtype, shape, strides, site);
  if (first == nullptr) return allocate(dtype, shape, Order::c, default_gpu(), "cuda::wrap", site);
  std::shared_ptr<Buffer> buffer = on_behalf_of(
      "cuda::wrap", site, [&] { return gpu_backend().borrow(const_cast<void*>(first), std::move(owner)); });
  const Standing standing{.device = buffer->device(), .read_only = read_only};
  Array x = make_array(std::move(buffer), dtype, std::move(layout), 0, standing);
  begin_story(x, Origin::Kind::entry, "cuda::wrap", site);
  return x;
}

}  // namespace opx
