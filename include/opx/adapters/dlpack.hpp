#pragma once

/// @file
/// Shares CPU and CUDA memory with DLPack's tensors, of any dtype but `utf8` and with any strides. It needs
/// DLPack 0.6 or later. A tensor in managed memory becomes a GPU's array.

#ifndef DLPACK_DLPACK_H_  // Some libraries bring a copy under another name.
#include <dlpack/dlpack.h>
#endif

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "opx/adapters/refusal.hpp"
#include "opx/config.hpp"
#include "opx/creation.hpp"
#include "opx/cuda.hpp"

namespace opx {
namespace detail {

/// `kDLBool`, which DLPack names only from 0.8 on.
inline constexpr std::uint8_t dlpack_bool = 6;
/// The entries are in the order of `DType`.
inline constexpr auto dlpack_types = std::to_array<DLDataType>({{dlpack_bool, 8, 1},
                                                                {kDLUInt, 8, 1},
                                                                {kDLUInt, 16, 1},
                                                                {kDLUInt, 32, 1},
                                                                {kDLUInt, 64, 1},
                                                                {kDLInt, 8, 1},
                                                                {kDLInt, 16, 1},
                                                                {kDLInt, 32, 1},
                                                                {kDLInt, 64, 1},
                                                                {kDLFloat, 16, 1},
                                                                {kDLBfloat, 16, 1},
                                                                {kDLFloat, 32, 1},
                                                                {kDLFloat, 64, 1},
                                                                {kDLComplex, 64, 1},
                                                                {kDLComplex, 128, 1}});

template <class Managed>
concept HasDlpackVersion = requires(Managed tensor) {
  tensor.version;
};
/// `DLPACK_FLAG_BITMASK_READ_ONLY`.
inline constexpr std::uint64_t dlpack_read_only = 1;

template <class Managed>
struct DlpackExport {
  explicit DlpackExport(const Array& x) : array(x), shape(x.shape()), strides(x.strides()) {}

  Array array;
  Dims shape;
  Dims strides;
  std::optional<cuda::DevicePointer> lease;
  Managed managed{};  // NOLINT(bugprone-invalid-enum-default-initialization): the device is set later.

  static void destroy(Managed* tensor) noexcept {
    try {
      delete static_cast<DlpackExport*>(tensor->manager_ctx);
    } catch (const DeviceError&) {
      return;  // An exception can't pass through C. The device's next op will fail too.
    }
  }
};

}  // namespace detail

/// Exports x with no copy. The consumer calls `deleter` when it is done with the tensor. For a GPU's array,
/// this waits for the queued ops. With DLPack 1, ask for `DLManagedTensorVersioned`, which can also be
/// read-only.
template <class Managed = DLManagedTensor>
[[nodiscard]] Managed* to_dlpack(const Array& x, Site site = Site::here()) {
  if (x.read_only() && x.dtype() != DType::utf8 && !detail::HasDlpackVersion<Managed>) {
    detail::refuse_adapting<ShapeError>(
        "to_dlpack", site,
        "x is read-only, which a DLManagedTensor can't say. Copy it, or ask for a DLManagedTensorVersioned.");
  }
  using Export = detail::DlpackExport<Managed>;
  auto exported = std::make_unique<Export>(x);
  DLTensor& tensor = exported->managed.dl_tensor;
  if (detail::is_on_host(x, site)) {
    tensor.data = detail::host_address(x, site);
    tensor.device = {kDLCPU, 0};
  } else {
    const cuda::LeaseOptions in_place{.access = x.read_only() ? cuda::Access::read : cuda::Access::read_write,
                                      .keeps_strides = true};
    tensor.data = exported->lease.emplace(x, in_place, site).address();
    tensor.device = {kDLCUDA, x.device().index()};
    synchronize(site);
  }
  tensor.ndim = static_cast<int>(x.rank());
  tensor.dtype = detail::dlpack_types.at(static_cast<std::size_t>(x.dtype()));
  tensor.shape = exported->shape.begin();
  tensor.strides = exported->strides.begin();
  if constexpr (detail::HasDlpackVersion<Managed>) {
    exported->managed.version = {1, 0};
    exported->managed.flags = x.read_only() ? detail::dlpack_read_only : 0;
  }
  exported->managed.manager_ctx = exported.get();
  exported->managed.deleter = Export::destroy;
  return &exported.release()->managed;
}

/// Takes over a `DLManagedTensor` or a `DLManagedTensorVersioned`, even if it throws: the deleter is called
/// when no view is left. The producer's work on a GPU's tensor must be done, or queued on `cuda::stream()`.
template <class Managed>
[[nodiscard]] Array from_dlpack(Managed* managed, Site site = Site::here()) {
  if (managed == nullptr)
    detail::refuse_adapting<ScopeError>("from_dlpack", site, "the pointer is null. Pass a tensor.");
  const std::shared_ptr<Managed> owner(managed, [](Managed* ended) {
    if (ended->deleter != nullptr) ended->deleter(ended);
  });
  bool read_only = false;
  if constexpr (detail::HasDlpackVersion<Managed>) {
    if (managed->version.major != 1)
      detail::refuse_adapting<FormatError>("from_dlpack", site,
                                           "the tensor isn't of DLPack 1. Ask for that version.");
    read_only = (managed->flags & detail::dlpack_read_only) != 0;
  }
  const DLTensor& tensor = managed->dl_tensor;
  std::optional<DType> dtype;
  for (std::size_t place = 0; place < detail::dlpack_types.size(); ++place) {
    const DLDataType known = detail::dlpack_types[place];
    if (known.code == tensor.dtype.code && known.bits == tensor.dtype.bits && tensor.dtype.lanes == 1)
      dtype = static_cast<DType>(place);
  }
  if (!dtype) {
    detail::refuse_adapting<DTypeError>("from_dlpack", site,
                                        "opx has no dtype of code " + std::to_string(tensor.dtype.code) +
                                            " with " + std::to_string(tensor.dtype.bits) + " bits and " +
                                            std::to_string(tensor.dtype.lanes) +
                                            " lane(s). Convert the tensor.");
  }
  const DLDeviceType device = tensor.device.device_type;
  const bool on_gpu = device == kDLCUDA || device == kDLCUDAManaged;
  if (device != kDLCPU && device != kDLCUDAHost && !on_gpu) {
    detail::refuse_adapting<DeviceError>(
        "from_dlpack", site,
        "the tensor is on a device of type " + std::to_string(device) + ". Move it to the CPU or to CUDA.");
  }
  Dims shape;
  Dims strides;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    shape.push_back(tensor.shape[axis]);
    if (tensor.strides != nullptr) strides.push_back(tensor.strides[axis]);
  }
  const auto wrap_memory = on_gpu ? cuda::detail::wrap_memory : detail::wrap_memory;
  return wrap_memory(static_cast<std::byte*>(tensor.data) + tensor.byte_offset, *dtype, read_only, shape,
                     strides, owner, site);
}

}  // namespace opx
