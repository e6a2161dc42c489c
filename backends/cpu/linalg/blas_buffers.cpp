#include "backends/cpu/linalg/blas_buffers.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "backends/fault.hpp"
#include "support/process/lifetime.hpp"

// OpenBLAS exports these, but its headers don't declare them. A build without threads lacks the last two.
extern "C" {
void* blas_memory_alloc(int position);
void blas_memory_free(void* buffer);
[[gnu::weak]] int blas_thread_init();
[[gnu::weak]] extern int blas_server_avail;
}

namespace opx::cpu {
namespace {

constexpr std::size_t buffer_mebibytes = 128;
/// Extra space for the stack of the thread that uses a buffer.
constexpr std::size_t spare_mebibytes = 16;
/// A value of `blas_server_avail` that OpenBLAS takes for "started", and never sets itself.
constexpr int start_put_off = 2;

bool address_space_is_limited() {
  rlimit space{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &space);
  getrlimit(RLIMIT_DATA, &data);
  return space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
}

/// Under a memory limit, this leaves the start to the first call that wants threads, as after a fork.
void start_unless_limited() {
  if (&blas_server_avail == nullptr || blas_server_avail != start_put_off) return;
  blas_server_avail = 0;
  if (!address_space_is_limited()) blas_thread_init();
}

}  // namespace

// OpenBLAS's constructor starts its threads' buffers, and so may hang before any constructor of opx's has
// run. Only the resolver of an indirect function runs earlier: the loader calls it as it relocates the
// library.
extern "C" [[gnu::no_sanitize("address", "thread", "undefined")]] auto opx_put_off_openblas_start()
    -> void (*)() {
  if (&blas_server_avail != nullptr && blas_server_avail == 0) blas_server_avail = start_put_off;
  return start_unless_limited;
}

[[gnu::ifunc("opx_put_off_openblas_start")]] static void start_openblas();

namespace {

[[gnu::constructor]] void start_openblas_at_load() { start_openblas(); }

enum class AddressSpace : std::uint8_t { unknown, limited, unlimited };
std::atomic<AddressSpace> address_space{AddressSpace::unknown};

/// OpenBLAS never unmaps a buffer, and hands out an idle one before it maps another.
struct BufferAccounts {
  [[nodiscard]] int count() const { return static_cast<int>(mapped.size()); }

  /// Has OpenBLAS map buffers until it has `wanted`, if all of them fit. No BLAS call may be running.
  void grow_to(int wanted) {
    if (wanted <= count()) return;
    const std::size_t bytes =
        static_cast<std::size_t>(wanted - count()) * (buffer_mebibytes + spare_mebibytes) << 20U;
    std::vector<void*> held;
    held.reserve(static_cast<std::size_t>(wanted));
    void* const storage =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (storage == MAP_FAILED) return;
    munmap(storage, bytes);
    while (count() < wanted) mapped.insert(held.emplace_back(blas_memory_alloc(0)));
    for (void* const buffer : held) blas_memory_free(buffer);
  }

  /// Only a BLAS call holds it, and a fork waits for those.
  std::mutex mutex;
  std::set<void*> mapped;
  /// The buffers of OpenBLAS's threads, which keep theirs between calls.
  int of_threads = 0;
  std::atomic<int> of_callers{0};
};

}  // namespace

BlasBuffers::BlasBuffers(int threads, int callers) : threads_(threads), callers_(callers) {
  if (address_space == AddressSpace::unknown)
    address_space = address_space_is_limited() ? AddressSpace::limited : AddressSpace::unlimited;
  if (address_space == AddressSpace::limited) reserve();
}

BlasBuffers::~BlasBuffers() {
  if (is_counted_) process_wide<BufferAccounts>().of_callers -= callers_;
}

void BlasBuffers::reserve() {
  auto& accounts = process_wide<BufferAccounts>();
  const std::lock_guard lock(accounts.mutex);
  const auto of_threads = [&] { return std::max(accounts.of_threads, threads_ > 1 ? threads_ : 0); };
  if (const int wanted = of_threads() + accounts.of_callers + callers_; wanted > accounts.count()) {
    while (accounts.of_callers > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
    accounts.grow_to(wanted);
    if (of_threads() + callers_ > accounts.count()) threads_ = callers_ = 1;
    accounts.grow_to(of_threads() + callers_);
  }
  if (accounts.count() == 0) {
    throw DeviceFault(
        fmt::format("OpenBLAS needs {} MiB of address space for its buffer, and the process's limit "
                    "leaves less.\nRaise ulimit -v and ulimit -d, or free other arrays.",
                    buffer_mebibytes + spare_mebibytes));
  }
  accounts.of_threads = of_threads();
  accounts.of_callers += callers_;
  is_counted_ = true;
}

}  // namespace opx::cpu
