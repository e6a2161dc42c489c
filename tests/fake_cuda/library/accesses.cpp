#include "accesses.hpp"

#include <vector>

#include "grid.hpp"

namespace fake_cuda {
namespace {

const Work* running_work = nullptr;
Span stacks;
Span running_parameters;
/// The other spans that the running kernel is already known to be allowed to touch, latest last.
std::vector<Span>& allowed = *new std::vector<Span>;

[[gnu::noinline]] void check_first_access(Span span) {
  if (const char* broken_rule = note_use(span, *running_work)) fault(CUDA_ERROR_ILLEGAL_ADDRESS, broken_rule);
  allowed.push_back(find_allocation(span.begin)->span);
}

[[gnu::always_inline]] inline void check(std::uintptr_t address, std::size_t bytes) {
  // Most accesses are to local variables.
  if (address - stacks.begin < stacks.size()) return;
  const Span span = Span::of(address, bytes);
  if (running_parameters.contains(span)) return;
  for (auto known = allowed.rbegin(); known != allowed.rend(); ++known) {
    if (known->contains(span)) return;
  }
  check_first_access(span);
}

}  // namespace

void watch_accesses(const Work& work, Span parameters, std::initializer_list<Span> other) {
  running_work = &work;
  stacks = thread_stacks();
  running_parameters = parameters;
  allowed = other;
}

// The linker's --wrap leads the instrumentation's calls here, past any real sanitizer in the program.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

#define CHECKS_OF(access)                                                                 \
  void __wrap___asan_##access##1_noabort(std::uintptr_t address) { check(address, 1); }   \
  void __wrap___asan_##access##2_noabort(std::uintptr_t address) { check(address, 2); }   \
  void __wrap___asan_##access##4_noabort(std::uintptr_t address) { check(address, 4); }   \
  void __wrap___asan_##access##8_noabort(std::uintptr_t address) { check(address, 8); }   \
  void __wrap___asan_##access##16_noabort(std::uintptr_t address) { check(address, 16); } \
  void __wrap___asan_##access##N_noabort(std::uintptr_t address, std::size_t bytes) { check(address, bytes); }
CHECKS_OF(load)
CHECKS_OF(store)
#undef CHECKS_OF

void __wrap___asan_handle_no_return() {}

void __wrap___ubsan_handle_type_mismatch_v1_abort() {
  fault(CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access");
}

void __wrap___ubsan_handle_out_of_bounds_abort() {
  fault(CUDA_ERROR_ILLEGAL_ADDRESS, "an index outside a shared or local array");
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace fake_cuda
