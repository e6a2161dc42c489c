// The kernels that move elements by indices or by a mask. Each serves all dtypes. The larger ones are
// templates only so that other kernels don't pay to compile them.

/// Calls `visit(T{})` with a type that moves an element as it is.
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

/// A thread's elements, and where their indices lead.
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

  /// Negative for an element that is to be passed over.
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
      if (is_finite(sum) || arguments.lookout.evidence == nullptr) continue;
      Suspect suspect{};
      suspect.index = run.indices[i];
      suspect.value = flaws_of(sum);
      suspect.operands[0] = flaws_of(value);
      suspect.operands[1] = flaws_of(old);
      suspect.operands[3] = flaws_of(arguments.alpha);
      report(arguments.lookout, suspect);
    }
  });
}

/// z starts as 0.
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

/// A block lists the positions that it selects, so that neighbouring threads then write neighbouring
/// elements.
template <class = void>
__forceinline__ void compact(const CompactArguments& arguments) {
  __shared__ std::uint16_t selected[block_threads * scan_run];
  const std::int64_t first = std::int64_t{blockIdx.x} * block_threads * scan_run;
  const int own = static_cast<int>(threadIdx.x) * scan_run;
  unsigned flags = 0;
#pragma unroll
  for (int i = 0; i < scan_run; ++i) {
    if (first + own + i < arguments.size && arguments.mask[first + own + i] != 0) flags |= 1U << i;
  }
  const auto counts = scan_lanes<formulas::SumScan<int>>(__popc(flags), threadIdx.x, block_threads, 1);
  if (arguments.ends == nullptr) {
    if (threadIdx.x == 0) static_cast<std::int64_t*>(arguments.z)[blockIdx.x] = counts.all;
    return;
  }
  for (int place = counts.before; flags != 0; flags &= flags - 1)
    selected[place++] = static_cast<std::uint16_t>(own + __ffs(static_cast<int>(flags)) - 1);
  __syncthreads();

  const std::int64_t written = blockIdx.x > 0 ? arguments.ends[blockIdx.x - 1] : 0;
  const int count = available(written, arguments.ends[blockIdx.x], counts.all);
  for (int i = static_cast<int>(threadIdx.x); i < count; i += block_threads) {
    const std::int64_t position = first + selected[i];
    if (arguments.x == nullptr) {
      static_cast<std::int64_t*>(arguments.z)[written + i] = locate(arguments.coordinates, position).row;
      continue;
    }
    visit_bits(arguments.element_bytes, [&](auto type) {
      using T = decltype(type);
      static_cast<T*>(arguments.z)[written + i] =
          static_cast<const T*>(arguments.x)[position * arguments.x_step];
    });
  }
}
