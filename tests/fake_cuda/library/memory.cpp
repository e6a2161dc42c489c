#include "memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <map>

#include "entry.hpp"

namespace fake_cuda {
namespace {

/// Each side of an allocation has this margin, so that an overrun doesn't land in a neighbour. It also leaves
/// the allocation no better aligned than CUDA promises.
constexpr std::size_t margin = 256;

/// The key is the address of an allocation's last byte.
std::map<std::uintptr_t, Allocation>& allocations = *new std::map<std::uintptr_t, Allocation>;

std::array<std::size_t, max_devices> used_bytes;

const int protection_key = pkey_alloc(0, PKEY_DISABLE_ACCESS);

}  // namespace

void poison(Span span) {
  std::fill_n(static_cast<std::uint16_t*>(span.data()), (span.size() + 1) / 2,
              static_cast<std::uint16_t>(poison_word));
}

std::size_t free_bytes_of(const Context& context) { return settings().memory - used_bytes[context.device]; }

void require_reserve(const Context& context) {
  require(free_bytes_of(context) >= settings().reserve, CUDA_ERROR_OUT_OF_MEMORY);
}

Allocation& allocate(Context& context, std::size_t bytes, bool pinned) {
  require(bytes <= free_bytes_of(context) || pinned, CUDA_ERROR_OUT_OF_MEMORY);
  constexpr int access = PROT_READ | PROT_WRITE;
  const std::size_t mapped_bytes = bytes + 2 * margin;
  void* mapping = mmap(nullptr, mapped_bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(mapping != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, "the machine is out of memory");
  const Span span = Span::of(static_cast<char*>(mapping) + margin, bytes);
  if (pinned) {
    poison(span);
  } else {
    if (protection_key >= 0) pkey_mprotect(mapping, mapped_bytes, access, protection_key);
    used_bytes[context.device] += bytes;
  }
  return allocations[span.end - 1] = {
             .span = span, .context = &context, .pinned = pinned, .poisoned = pinned};
}

void release(const Allocation& allocation) {
  const Span span = allocation.span;
  used_bytes[allocation.context->device] -= span.size();
  munmap(reinterpret_cast<void*>(span.begin - margin), span.size() + 2 * margin);
  allocations.erase(span.end - 1);
}

Allocation* find_allocation(std::uintptr_t address) {
  const auto next = allocations.lower_bound(address);
  return next != allocations.end() && next->second.span.begin <= address ? &next->second : nullptr;
}

void require_device_memory(Span span, const Context& context) {
  if (span.size() == 0) return;
  const Allocation* allocation = find_allocation(span.begin);
  require(allocation != nullptr && (!allocation->pinned || allocation->managed) && !allocation->freed,
          CUDA_ERROR_INVALID_VALUE, "a pointer isn't to live device memory");
  require(allocation->context == &context, CUDA_ERROR_INVALID_VALUE,
          "a pointer is to another device's memory");
  require(allocation->span.contains(span), CUDA_ERROR_INVALID_VALUE, "a range runs past its allocation");
}

void require_host_memory(Span span) {
  const Allocation* allocation = find_allocation(span.begin);
  require(allocation == nullptr ? span.begin != 0 : allocation->pinned && allocation->span.contains(span),
          CUDA_ERROR_INVALID_VALUE, "a range isn't in host memory");
}

const char* note_use(Span span, const Work& work) {
  Allocation* allocation = find_allocation(span.begin);
  if (allocation == nullptr || !allocation->span.contains(span))
    return "an access outside every live allocation";
  if (allocation->pinned) return nullptr;
  if (allocation->context != work.context) return "an access to another device's memory";
  if (!work.start.follows(allocation->allocated)) return "an access that isn't ordered after the allocation";
  if (allocation->freed && !allocation->freed->follows(work.end)) {
    return "an access that isn't ordered before the free";
  }
  allocation->last_uses.join(work.end);
  if (!allocation->poisoned) poison(allocation->span);
  allocation->poisoned = true;
  return nullptr;
}

void use(Span span, const Work& work) {
  if (span.size() == 0) return;
  if (const char* broken_rule = note_use(span, work)) throw Failure{CUDA_ERROR_ILLEGAL_ADDRESS, broken_rule};
}

DeviceMemoryOpen::DeviceMemoryOpen() {
  if (protection_key >= 0) pkey_set(protection_key, 0);
}

DeviceMemoryOpen::~DeviceMemoryOpen() {
  if (protection_key >= 0) pkey_set(protection_key, PKEY_DISABLE_ACCESS);
}

}  // namespace fake_cuda
