// Each of these kernels moves elements by index, for all dtypes. The larger ones are templates only so that
// other kernels don't pay to compile them.

#pragma once

namespace opx::cuda {

inline constexpr int gather_run = 4;

/// The fields mirror those of `opx::GatherPlan`.
struct GatherArguments {
  const void* x;
  const std::int64_t* indices;
  void* z;
  Runs runs;
  std::int64_t lowest;
  std::int64_t extent;
  std::int64_t x_step;
  std::int64_t z_step;
  int element_bytes;
  /// The index of z's dtype in `DType`.
  int dtype;
  double alpha;
  bool rising;
  Checker checker;
};

/// The passes of `put_by_index`, in their order. Short lines need only the last.
enum class PutPass : std::uint8_t { clear_winners, find_winners, store };

/// The fields that have no comment mirror those of `opx::GatherPlan`.
struct PutArguments {
  PutPass pass;
  const void* x;
  const std::int64_t* indices;
  void* z;
  Space space;
  std::int64_t extent;
  std::int64_t z_step;
  int element_bytes;
  /// The number of indices in a line, and their stride.
  std::int64_t count;
  std::int64_t index_step;
  /// For each line and index, the last position that has it. If it is null, a thread searches its line.
  unsigned long long* winners;
};

#ifdef OPX_DEVICE_CODE

/// Calls `visit(T{})` with a type of that size, which copies an element bit for bit.
template <class Visitor>
__forceinline__ void visit_bits(int bytes, Visitor visit) {
  switch (bytes) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    case 8: return visit(std::uint64_t{});
    default: return visit(Values<std::uint64_t, 2>{});
  }
}

/// The indices of a thread's elements, and their offsets in x and z.
struct IndexedRun {
  __forceinline__ explicit IndexedRun(const GatherArguments& arguments) {
    const Runs& runs = arguments.runs;
    const std::int64_t number = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
    const bool exists = number >> runs.crew_bits < runs.spans.size;
    const auto run = find_run<gather_run, 1>(runs, exists ? number : 0);
#pragma unroll
    for (int i = 0; i < gather_run; ++i) {
      const auto offset = [&](int slot) { return run.offsets[slot] + run.position(i) * runs.strides[slot]; };
      const std::int64_t given = exists && i < run.count ? arguments.indices[offset(1)] : arguments.extent;
      indices[i] = given < 0 ? given + arguments.extent : given < arguments.extent ? given : -1;
      x_offsets[i] = offset(0) + (indices[i] < 0 ? 0 : indices[i]) * arguments.x_step;
      z_offsets[i] = offset(result_slot) + (indices[i] < 0 ? 0 : indices[i]) * arguments.z_step;
    }
  }

  /// An index is negative if its element is to be skipped.
  std::int64_t indices[gather_run];
  std::int64_t x_offsets[gather_run];
  std::int64_t z_offsets[gather_run];
};

template <class = void>
__forceinline__ void move_by_index(const GatherArguments& arguments) {
  const IndexedRun run(arguments);
  visit_bits(arguments.element_bytes, [&](auto type) {
    using T = decltype(type);
    T elements[gather_run]{};  // All loads are on their way before the first store.
#pragma unroll
    for (int i = 0; i < gather_run; ++i) {
      if (run.indices[i] >= 0) elements[i] = static_cast<const T*>(arguments.x)[run.x_offsets[i]];
    }
#pragma unroll
    for (int i = 0; i < gather_run; ++i) {
      if (run.indices[i] >= 0) static_cast<T*>(arguments.z)[run.z_offsets[i]] = elements[i];
    }
  });
}

template <class = void>
__forceinline__ void put_by_index(const PutArguments& arguments) {
  const std::int64_t number = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  if (number >= arguments.space.size) return;
  const Place place = locate(arguments.space, number);
  const auto index_after = [&](std::int64_t steps) {
    const std::int64_t given = arguments.indices[place.offsets[1] + steps * arguments.index_step];
    return given < 0 ? given + arguments.extent : given;
  };
  const std::int64_t index = index_after(0);
  const std::int64_t position = place.offsets[2];
  if (index < 0 || index >= arguments.extent) return;
  if (arguments.winners == nullptr) {
    for (std::int64_t steps = 1; position + steps < arguments.count; ++steps) {
      if (index_after(steps) == index) return;
    }
  } else {
    unsigned long long& winner = arguments.winners[place.offsets[index_slot] * arguments.extent + index];
    if (arguments.pass == PutPass::clear_winners) winner = 0;
    if (arguments.pass == PutPass::find_winners)
      atomicMax(&winner, static_cast<unsigned long long>(position));
    if (arguments.pass != PutPass::store || static_cast<std::int64_t>(winner) != position) return;
  }
  visit_bits(arguments.element_bytes, [&](auto type) {
    using T = decltype(type);
    static_cast<T*>(arguments.z)[place.offsets[result_slot] + index * arguments.z_step] =
        static_cast<const T*>(arguments.x)[place.offsets[0]];
  });
}

template <class = void>
__forceinline__ void accumulate_by_index(const GatherArguments& arguments) {
  const IndexedRun run(arguments);
  visit_float(arguments.dtype, [&](auto type) {
    using T = decltype(type);
    using Computed = decltype(computable(type));
#pragma unroll
    for (int i = 0; i < gather_run; ++i) {
      if (run.indices[i] < 0) continue;
      T& target = static_cast<T*>(arguments.z)[run.z_offsets[i]];
      const Computed value = computable(static_cast<const T*>(arguments.x)[run.x_offsets[i]]);
      const Computed old = computable(target);
      const T sum = target = convert<T>(static_cast<Computed>(arguments.alpha) * value + old);
      if (is_finite(sum) || arguments.checker.evidence == nullptr) continue;
      Suspect suspect{};
      suspect.index = run.indices[i];
      suspect.value = non_finites_of(sum);
      suspect.operands[0] = non_finites_of(value);
      suspect.operands[1] = non_finites_of(old);
      suspect.operands[3] = non_finites_of(arguments.alpha);
      report(arguments.checker, suspect);
    }
  });
}

/// Stores in z, which must start as 0, the distance from the first bad index to the end.
inline void check_indices(const GatherArguments& arguments) {
  const std::int64_t size = arguments.runs.row_length;
  const std::int64_t first = std::int64_t{blockIdx.x} * block_threads * gather_run + threadIdx.x;
  auto* const from_end = static_cast<unsigned long long*>(arguments.z);
#pragma unroll
  for (int i = 0; i < gather_run; ++i) {
    const std::int64_t position = first + i * block_threads;
    if (position >= size) return;
    const std::int64_t index = arguments.indices[position];
    const bool falls = arguments.rising && position > 0 && index <= arguments.indices[position - 1];
    if (falls || index < arguments.lowest || index >= arguments.extent) {
      atomicMax(from_end, static_cast<unsigned long long>(size - position));
      return;
    }
  }
}

#endif

}  // namespace opx::cuda
