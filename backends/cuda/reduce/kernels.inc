// A thread reduces a few leaves, a block joins its threads' results in a tree, and further passes join the
// blocks' results. The tree depends only on the layout, not on addresses or the card, and no float is added
// atomically. So the error grows as log n, and the bits repeat.

template <class Reducer>
struct Tally {
  typename Reducer::Partial partial;
  /// The NaNs and Infs among x's elements and, in the next bits, among y's, for the panic check.
  NonFiniteBits non_finites;
  /// If this is 0, `partial` means nothing.
  std::int64_t count;

  /// A tally as plain words, in which form it moves between threads and passes.
  struct Words {
    unsigned words[(sizeof(partial) + sizeof(non_finites) + 7) / 8 * 2 + 2];
  };

  __forceinline__ void take(const Tally& later) {
    if (later.count == 0) return;
    partial = count == 0 ? later.partial : Reducer::join(partial, later.partial, count, later.count);
    non_finites |= later.non_finites;
    count += later.count;
  }
  __forceinline__ void take(const Words& later) { take(std::bit_cast<Tally>(later)); }
};

template <class T, int size>
__noinline__ NonFiniteBits non_finites_among(Values<T, size> elements) {
  NonFiniteBits non_finites = 0;
#pragma unroll 1
  for (const T element : elements.values) non_finites |= non_finites_of(element);
  return non_finites;
}

/// A thread's items are every `step`th from `first` on.
struct Items {
  std::int64_t first;
  std::int64_t end;
  std::int64_t step;
};

template <class Reducer, class In, class LoadX>
__forceinline__ Tally<Reducer> reduce_elements(const ReduceArguments& arguments, const Place& tad,
                                               Items items, const LoadX& load_x) {
  using Computed = typename Reducer::Computed;
  constexpr int width = pack_bytes / sizeof(In);
  constexpr int packs = packs_in_a_leaf(sizeof(In));
  Tally<Reducer> tally{};
#pragma unroll 1
  for (std::int64_t number = items.first; number < items.end; number += items.step) {
    const auto run = find_run<packs, width>(arguments.reduced, number);
    if (run.count == 0) continue;
    NonFiniteBits non_finites = 0;
    const auto read = [&](int slot) {
      Leaf<Computed, Run<packs, width>> leaf{run, {}};
      const std::int64_t offset = tad.offsets[slot] + run.offsets[slot];
      const std::int64_t stride = arguments.reduced.strides[slot];
      const auto loaded =
          slot == 0 ? load_x(offset, stride, run) : load<In>(arguments.y, offset, stride, run);
      bool finite = true;
#pragma unroll
      for (int i = 0; i < packs * width; ++i) {
        leaf.values[i] = convert<Computed>(loaded.values[i]);
        if constexpr (is_float<In>) finite &= is_finite(leaf.values[i]);
      }
      if (!finite && arguments.checker.evidence != nullptr)
        non_finites |= (non_finites_among(loaded) & arguments.counted_non_finites)
                       << (non_finite_bits * slot);
      return leaf;
    };
    typename Reducer::Partial partial;
    if constexpr (requires { Reducer::takes_y; }) {
      partial = Reducer::of(read(0), read(1), arguments);
    } else {
      partial = Reducer::of(read(0), arguments);
    }
    tally.take(Tally<Reducer>{partial, non_finites, run.count});
  }
  return tally;
}

/// Partial results are laid out so that neighbouring threads have neighbouring ones.
inline std::int64_t partial_place(const ReduceArguments& arguments, std::int64_t result, std::int64_t item,
                                  std::int64_t items) {
  return arguments.along ? result * items + item : item * arguments.kept.size + result;
}

template <class Reducer>
__forceinline__ Tally<Reducer> reduce_partials(const ReduceArguments& arguments, std::int64_t result,
                                               Items items) {
  using Words = typename Tally<Reducer>::Words;
  Tally<Reducer> tally{};
#pragma unroll 1
  for (std::int64_t first = items.first; first < items.end; first += partials_in_flight * items.step) {
    Words loaded[partials_in_flight]{};
#pragma unroll
    for (int i = 0; i < partials_in_flight; ++i) {
      const std::int64_t item = first + i * items.step;
      if (item < items.end) {
        loaded[i] = static_cast<const Words*>(
            arguments.earlier)[partial_place(arguments, result, item, arguments.items)];
      }
    }
#pragma unroll
    for (const Words& words : loaded) tally.take(words);
  }
  return tally;
}

/// Joins into the first thread's tally those at each multiple of `nearest` below `span` from it.
template <class Reducer>
__forceinline__ void join_lanes(Tally<Reducer>& tally, unsigned nearest, unsigned span, bool is_first) {
  using Words = typename Tally<Reducer>::Words;
  __shared__ Words exchanged[block_threads];
  unsigned distance = nearest;
#pragma unroll 1
  for (; distance < span && distance < warp_threads; distance *= 2) {
    auto other = std::bit_cast<Words>(tally);
#pragma unroll
    for (unsigned& word : other.words) word = __shfl_down_sync(~0U, word, distance);
    tally.take(other);
  }
  if (distance >= span) return;
  exchanged[threadIdx.x] = std::bit_cast<Words>(tally);
  __syncthreads();
#pragma unroll 1
  for (unsigned other = distance; is_first && other < span; other += distance)
    tally.take(exchanged[threadIdx.x + other]);
}

/// A reduction stores too few results to be worth a kernel for each dtype. `Types` are in `DType`'s order.
template <class... Types, class Answer>
__forceinline__ NonFiniteBits store_as(int dtype, Answer answer, void* z, std::int64_t offset) {
  NonFiniteBits non_finites = 0;
  int place = 0;
  static_cast<void>(
      ((place++ == dtype &&
        (non_finites = non_finites_of(static_cast<Types*>(z)[offset] = convert<Types>(answer)), true)) ||
       ...));
  return non_finites;
}

/// `load_x(offset, stride, run)` gives the values of a leaf.
template <class Reducer, class In, class LoadX>
__forceinline__ void reduce_from(const ReduceArguments& arguments, const LoadX& load_x) {
  using Words = typename Tally<Reducer>::Words;
  static_assert(sizeof(Words) <= partial_bytes);
  const unsigned lanes = 1U << arguments.lane_bits;
  const unsigned results = block_threads >> arguments.lane_bits;
  const unsigned groups = gridDim.x / arguments.chunks;
  // Neighbouring blocks, like neighbouring threads, follow the order of memory.
  const bool along = arguments.along;
  const unsigned lane = along ? threadIdx.x % lanes : threadIdx.x / results;
  const std::int64_t chunk = along ? blockIdx.x % arguments.chunks : blockIdx.x / groups;
  const std::int64_t group = along ? blockIdx.x / arguments.chunks : blockIdx.x % groups;
  const std::int64_t result = group * results + (along ? threadIdx.x / lanes : threadIdx.x % results);
  const bool has_result = result < arguments.kept.size;

  const std::int64_t begin = chunk * arguments.chunk_items;
  const std::int64_t end = begin + arguments.chunk_items;
  const Items items{begin + lane, !has_result ? 0 : end < arguments.items ? end : arguments.items, lanes};
  const Place place = locate(arguments.kept, has_result ? result : 0);
  Tally<Reducer> tally = arguments.earlier == nullptr
                             ? reduce_elements<Reducer, In>(arguments, place, items, load_x)
                             : reduce_partials<Reducer>(arguments, result, items);
  join_lanes(tally, along ? 1 : results, along ? lanes : block_threads, lane == 0);
  if (lane != 0 || !has_result) return;

  if (arguments.partials != nullptr) {
    static_cast<Words*>(arguments.partials)[partial_place(arguments, result, chunk, arguments.chunks)] =
        std::bit_cast<Words>(tally);
    return;
  }
  const NonFiniteBits non_finites =
      store_as<bool, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::int8_t, std::int16_t,
               std::int32_t, std::int64_t, Float16, BFloat16, float, double, std::complex<float>,
               std::complex<double>>(arguments.z_dtype, Reducer::answer(tally.partial, arguments),
                                     arguments.z, place.offsets[result_slot]);
  if (non_finites != 0 && arguments.checker.evidence != nullptr)
    report(arguments.checker,
           {arguments.first_index + place.offsets[index_slot],
            non_finites,
            {tally.non_finites & ((1U << non_finite_bits) - 1), tally.non_finites >> non_finite_bits},
            0,
            0});
}

template <class Reducer, class In>
__forceinline__ void reduce(const ReduceArguments& arguments) {
  reduce_from<Reducer, In>(arguments, [&](std::int64_t offset, std::int64_t stride, const auto& run) {
    return load<In>(arguments.x, offset, stride, run);
  });
}
