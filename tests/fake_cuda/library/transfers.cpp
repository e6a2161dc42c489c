// These entry points allocate, free, copy and set memory.

#include <cstring>

#include "entry.hpp"
#include "memory.hpp"

using namespace fake_cuda;

namespace {

Allocation& allocation_to_free(CUdeviceptr address) {
  Allocation* allocation = find_allocation(address);
  require(
      allocation != nullptr && allocation->span.begin == address && !allocation->pinned && !allocation->freed,
      CUDA_ERROR_INVALID_VALUE, "not the start of a live allocation");
  return *allocation;
}

bool is_pinned(const void* first) {
  const Allocation* allocation = find_allocation(reinterpret_cast<std::uintptr_t>(first));
  return allocation != nullptr && allocation->pinned;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' names aren't in our style.

CUresult cuMemGetInfo_v2(std::size_t* free_bytes, std::size_t* total_bytes) {
  return enter(__func__, [&] {
    *free_bytes = free_bytes_of(current_context());
    *total_bytes = settings().memory;
  });
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t bytes) {
  const auto body = [&] {
    REQUIRE_ARGUMENT(bytes > 0);
    *address = allocate(current_context(), bytes, false).span.begin;
  };
  return enter(__func__, body, " bytes=", bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes, unsigned flags) {
  const auto body = [&] {
    REQUIRE_ARGUMENT(bytes > 0 && flags == CU_MEM_ATTACH_GLOBAL);
    Allocation& allocation = allocate(current_context(), bytes, true);
    allocation.managed = true;
    *address = allocation.span.begin;
  };
  return enter(__func__, body, " bytes=", bytes);
}

/// The real function may wait for queued work, but doesn't promise to.
CUresult cuMemFree_v2(CUdeviceptr address) {
  return enter(__func__, [&] {
    current_context();
    release(allocation_to_free(address));
  });
}

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t bytes, CUstream handle) {
  const auto body = [&] {
    Stream& stream = find_stream(handle);
    require_no_fault(*stream.context);
    REQUIRE_ARGUMENT(bytes > 0);
    Allocation& allocation = allocate(*stream.context, bytes, false);
    allocation.allocated = allocation.last_uses = enqueue(stream);
    *address = allocation.span.begin;
  };
  return enter(__func__, body, " bytes=", bytes);
}

/// The memory counts as free only once the stream has got there.
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
  return enter(__func__, [&] {
    Stream& stream = find_stream(handle);
    require_no_fault(*stream.context);
    Allocation& allocation = allocation_to_free(address);
    allocation.freed = enqueue(stream);
    enqueue(stream, [&allocation](const Work& work) {
      require(work.start.follows(allocation.last_uses), CUDA_ERROR_ILLEGAL_ADDRESS,
              "a free that isn't ordered after the allocation and every access");
      release(allocation);
    });
  });
}

CUresult cuMemHostAlloc(void** first, std::size_t bytes, unsigned flags) {
  const auto body = [&] {
    REQUIRE_ARGUMENT(bytes > 0 && (flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) == 0);
    *first = allocate(current_context(), bytes, true).span.data();
  };
  return enter(__func__, body, " bytes=", bytes);
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* first, unsigned flags) {
  return enter(__func__, [&] {
    current_context();
    REQUIRE_ARGUMENT(flags == 0 && is_pinned(first));
    *address = reinterpret_cast<CUdeviceptr>(first);
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return enter(__func__, [&] {
    const Allocation* allocation = find_allocation(address);
    require(allocation != nullptr && !allocation->freed, CUDA_ERROR_INVALID_VALUE);
    const auto give = [&](auto answer) { std::memcpy(value, &answer, sizeof answer); };
    switch (attribute) {
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give(allocation->context->device);
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give(allocation->managed ? 1U : 0U);
      // The header promises neither type for managed memory.
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return give(allocation->pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
      default: throw Failure{CUDA_ERROR_INVALID_VALUE, text("attribute ", attribute, " isn't modelled")};
    }
  });
}

/// The source is read only when the copy runs. The driver usually stages pageable memory at once, but no
/// longer promises to.
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr address, const void* source, std::size_t bytes, CUstream handle) {
  const auto body = [&] {
    Stream& stream = own_stream(handle);
    if (bytes == 0) return;
    const Span target = Span::of(address, bytes);
    require_device_memory(target, *stream.context);
    require_host_memory(Span::of(source, bytes));
    if (settings().mistake == Mistake::drop_upload) return;
    enqueue(stream, [target, source](const Work& work) {
      use(target, work);
      std::memcpy(target.data(), source, target.size());
    });
  };
  return enter(__func__, body, " bytes=", bytes);
}

/// A copy to pageable memory is a wait; one to pinned memory is not.
CUresult cuMemcpyDtoHAsync_v2(void* target, CUdeviceptr address, std::size_t bytes, CUstream handle) {
  const auto body = [&] {
    Stream& stream = own_stream(handle);
    if (bytes == 0) return;
    const Span source = Span::of(address, bytes);
    require_device_memory(source, *stream.context);
    require_host_memory(Span::of(target, bytes));
    const Clock copied = enqueue(stream, [target, source](const Work& work) {
      use(source, work);
      if (settings().mistake != Mistake::drop_download) std::memcpy(target, source.data(), source.size());
    });
    if (is_pinned(target)) return;
    wait_for(copied);
    require_no_fault(*stream.context);
  };
  return enter(__func__, body, " bytes=", bytes);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream handle) {
  const auto body = [&] {
    Stream& stream = own_stream(handle);
    const Span target = Span::of(to, bytes);
    const Span source = Span::of(from, bytes);
    REQUIRE_ARGUMENT(source.end <= target.begin || target.end <= source.begin);
    for (const Span span : {target, source}) require_device_memory(span, *stream.context);
    enqueue_computation(stream, [target, source](const Work& work) {
      for (const Span span : {target, source}) use(span, work);
      std::memcpy(target.data(), source.data(), source.size());
    });
  };
  return enter(__func__, body, " bytes=", bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, std::size_t bytes, CUstream handle) {
  const auto body = [&] {
    Stream& stream = own_stream(handle);
    const Span target = Span::of(address, bytes);
    require_device_memory(target, *stream.context);
    enqueue(stream, [target, value](const Work& work) {
      use(target, work);
      std::memset(target.data(), value, target.size());
    });
  };
  return enter(__func__, body, " bytes=", bytes);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
