#include "grid.hpp"

#include <sys/mman.h>

#include <array>
#include <random>

#include "entry.hpp"

fake_cuda::Position opx_fake_cuda_position;

/// Saves the caller's stack pointer, and goes on where another was saved. swapcontext would make a system
/// call each time.
extern "C" void switch_stack(void** saved, void* next);
asm(R"(
  .pushsection .text
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace fake_cuda {
namespace {

constexpr unsigned warp_size = 32;
/// This isn't a power of two, or the tops of all the stacks would compete for the same cache lines.
constexpr std::size_t stack_bytes = 64 * 1024 + 320;
char* const stack_memory =
    static_cast<char*>(mmap(nullptr, stack_bytes* max_block_threads, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));

std::minstd_rand seeded_random;

/// Visits 0 to `count` - 1 round a circle, either way. Of three or more, 0 is neither first nor last, since
/// it is the one that usually gathers from the others or hands out to them.
template <class Visit>
void in_unkind_order(unsigned count, const Visit& visit) {
  const unsigned step = seeded_random() % 2 == 0 ? 1 : count - 1;
  unsigned next = seeded_random() % count;
  if (count > 2) next = step == 1 ? 2 + next % (count - 2) : 1 + next % (count - 2);
  for (unsigned visited = 0; visited < count; ++visited) {
    visit(next);
    next += step;
    if (next >= count) next -= count;
  }
}

struct Thread {
  /// This is null until the thread first waits.
  void* stack_pointer;
  unsigned offered;
  unsigned delta;
  unsigned received;
};

struct Block {
  const Grid* grid;
  std::array<Thread, max_block_threads> threads;
  /// The last thread in is the first out, so a warp gets as far ahead of the others as barriers let it.
  std::array<unsigned, max_block_threads> ready;
  unsigned ready_count;
  unsigned unfinished;
  unsigned stacks_taken;
  unsigned at_barrier;
  int barrier_line;
  /// Each warp's mask of the lanes that wait at a shuffle.
  std::array<unsigned, max_block_threads / warp_size> at_shuffle;

  void* launcher;
  CUresult status;
  const char* fault_reason;
} block;

unsigned& running = opx_fake_cuda_position.thread.x;

void wake_lanes(unsigned warp, unsigned mask) {
  in_unkind_order(warp_size, [&](unsigned lane) {
    const unsigned thread = warp * warp_size + lane;
    if ((mask >> lane & 1) != 0 && thread < block.grid->threads) block.ready[block.ready_count++] = thread;
  });
}

void wake_all() {
  in_unkind_order((block.grid->threads + warp_size - 1) / warp_size,
                  [](unsigned warp) { wake_lanes(warp, ~0U); });
}

[[noreturn]] void leave_for(void* stack_pointer) {
  void* abandoned = nullptr;
  switch_stack(&abandoned, stack_pointer);
  __builtin_unreachable();
}

Thread& take_next() {
  if (block.ready_count == 0) {
    fault(CUDA_ERROR_LAUNCH_FAILED, "a barrier or shuffle that some threads never reach");
  }
  running = block.ready[--block.ready_count];
  return block.threads[running];
}

/// Threads that never wait follow one another on the same stack.
[[noreturn]] void run_threads() {
  while (true) {
    block.grid->kernel->run(block.grid->parameters);
    if (--block.unfinished == 0) leave_for(block.launcher);
    if (void* waiting = take_next().stack_pointer) leave_for(waiting);
  }
}

/// Returns a stack that is laid out as `switch_stack` leaves one: six registers, then the return address.
void* new_stack() {
  void** top = reinterpret_cast<void**>(stack_memory + ++block.stacks_taken * stack_bytes);
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(&run_threads);
  return top - 8;
}

void run_another(void** saved) {
  Thread& next = take_next();
  if (saved == &next.stack_pointer) return;
  switch_stack(saved, next.stack_pointer != nullptr ? next.stack_pointer : new_stack());
}

void run_block(const Grid& grid) {
  block.grid = &grid;
  block.ready_count = block.stacks_taken = block.at_barrier = 0;
  block.unfinished = grid.threads;
  block.at_shuffle = {};
  block.status = CUDA_SUCCESS;
  for (unsigned thread = 0; thread < grid.threads; ++thread) block.threads[thread].stack_pointer = nullptr;
  poison(grid.shared_memory);
  wake_all();
  run_another(&block.launcher);
}

void exchange(unsigned warp, unsigned mask) {
  Thread* lanes = &block.threads[warp * warp_size];
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    if ((mask >> lane & 1) == 0) continue;
    const unsigned source = lanes[lane].delta < warp_size - lane ? lane + lanes[lane].delta : lane;
    lanes[lane].received = lanes[source].offered;
    if ((mask >> source & 1) == 0) lanes[lane].received = poison_word;
  }
}

}  // namespace

void run_grid(const Grid& grid) {
  Position& position = opx_fake_cuda_position;
  position.grid_size.x = grid.blocks;
  in_unkind_order(grid.blocks, [&](unsigned index) {
    position.block.x = index;
    run_block(grid);
    if (block.status == CUDA_SUCCESS) return;
    throw Failure{block.status, text(block.fault_reason, ", by thread ", running, " of block ", index)};
  });
}

Span thread_stacks() { return Span::of(stack_memory, stack_bytes * max_block_threads); }

void fault(CUresult status, const char* reason) {
  block.status = status;
  block.fault_reason = reason;
  leave_for(block.launcher);
}

}  // namespace fake_cuda

using namespace fake_cuda;

void opx_fake_cuda_barrier(int line) {
  if (block.at_barrier > 0 && line != block.barrier_line) {
    fault(CUDA_ERROR_LAUNCH_FAILED, "threads at different barriers");
  }
  block.barrier_line = line;
  if (++block.at_barrier == block.grid->threads) {
    block.at_barrier = 0;
    wake_all();
  }
  run_another(&block.threads[running].stack_pointer);
}

unsigned opx_fake_cuda_shuffle_down(unsigned mask, unsigned value, unsigned delta) {
  const unsigned warp = running / warp_size;
  const unsigned own_bit = 1U << running % warp_size;
  if ((mask & own_bit) == 0) fault(CUDA_ERROR_LAUNCH_FAILED, "a shuffle whose mask leaves out its caller");
  Thread& self = block.threads[running];
  self.offered = value;
  self.delta = delta;
  unsigned& arrived = block.at_shuffle[warp];
  arrived |= own_bit;
  if ((arrived & mask) == mask) {
    arrived &= ~mask;
    exchange(warp, mask);
    wake_lanes(warp, mask);
  }
  run_another(&self.stack_pointer);
  return self.received;
}
