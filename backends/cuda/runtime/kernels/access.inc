// With these functions a thread finds, loads and stores its elements.

template <class T, int inline_capacity, class Visitor>
void for_each(const Table<T, inline_capacity>& table, Visitor visit) {
#pragma unroll 1
  for (int i = 0; i < table.size; ++i) {
    T entry;  // The copy lets parameter and global memory each be read by their own instructions.
    if (i < inline_capacity) {
      entry = table.head[i];
    } else {
      entry = table.tail[i - inline_capacity];
    }
    visit(entry);
  }
}

struct Place {
  std::int64_t offsets[offset_count];
  std::int64_t column;
  std::int64_t row;
};

__forceinline__ Place locate(const Space& space, std::uint64_t number) {
  Place place{};
  const auto peel = [&](const Dimension& dimension) {
    const std::uint64_t quotient = (__umul64hi(number, dimension.multiplier) + number) >> dimension.shift;
    const auto coordinate = static_cast<std::int64_t>(number - quotient * dimension.extent);
    number = quotient;
#pragma unroll
    for (int slot = 0; slot < offset_count; ++slot) place.offsets[slot] += coordinate * dimension.steps[slot];
    return coordinate;
  };
  place.column = peel(space.columns);
  if (number != 0) place.row = peel(space.rows);
  if (number != 0) for_each(space.outer, peel);
  return place;
}

/// Returns how many of the `wanted` elements from `first` on lie before `length`.
__forceinline__ int available(std::int64_t first, std::int64_t length, int wanted) {
  return length - first < wanted ? static_cast<int>(length - first) : wanted;
}

/// The elements that a thread takes: `packs` packs, `gap` elements apart, of which the first `count` exist.
template <int packs, int width>
struct Run {
  static constexpr int size = packs * width;

  [[nodiscard]] int position(int i) const { return i / width * gap + i % width; }

  /// The offsets of the first element.
  std::int64_t offsets[offset_count];
  int gap;
  int count;
};

/// Returns how many of a run's elements exist, if `left` elements of the row do from its first on.
template <int packs, int width>
__forceinline__ int elements_in_run(int left, int gap) {
  int count = 0;
#pragma unroll
  for (int pack = 0; pack < packs; ++pack) {
    const int in_pack = left - pack * gap;
    count += in_pack < 0 ? 0 : in_pack < width ? in_pack : width;
  }
  return count;
}

/// A run at the end of a row may be empty.
template <int packs, int width>
__forceinline__ Run<packs, width> find_run(const Runs& runs, std::uint64_t number) {
  const Place span = locate(runs.spans, number >> runs.crew_bits);
  const int start = static_cast<int>(number & ((1U << runs.crew_bits) - 1)) * width;
  Run<packs, width> run{{}, width << runs.crew_bits, 0};
#pragma unroll
  for (int slot = 0; slot < offset_count; ++slot)
    run.offsets[slot] = span.offsets[slot] + start * runs.strides[slot];
  const int left = available(span.column * (packs * run.gap), runs.row_length, packs * run.gap) - start;
  run.count = elements_in_run<packs, width>(left, run.gap);
  return run;
}

template <class T, int size>
struct alignas(sizeof(T) * size < pack_bytes ? sizeof(T) * size : pack_bytes) Values {
  T values[size];
};

template <class T, class Source>
T from_bits(Source bits) {
  return std::bit_cast<Values<T, sizeof bits / sizeof(T)>>(bits).values[0];
}

template <class T, int packs, int width>
bool has_whole_packs(const T* first, std::int64_t stride, const Run<packs, width>& run) {
  return stride == 1 && run.count == packs * width &&
         reinterpret_cast<std::uint64_t>(first) % alignof(Values<T, width>) == 0;
}

/// Calls `visit(element, i)` for each of a run's elements that exists.
template <class T, int packs, int width, class Visitor>
__forceinline__ void step_through(T* element, std::int64_t stride, const Run<packs, width>& run,
                                  Visitor visit) {
  const std::int64_t leap = (run.gap - width + 1) * stride;
#pragma unroll
  for (int i = 0; i < packs * width; ++i) {
    if (i < run.count) visit(*element, i);
    element += (i + 1) % width == 0 ? leap : stride;
  }
}

/// Narrow elements stay in 32-bit words until all of a thread's loads are issued, since taking a word apart
/// waits for its load.
template <class T, int width>
using PackWord = std::conditional_t<sizeof(T) < 4 && sizeof(T) * width >= 4, unsigned, T>;

template <class T, int packs, int width>
using Packs = Values<Values<PackWord<T, width>, sizeof(T) * width / sizeof(PackWord<T, width>)>, packs>;

/// The elements that don't exist are 1, so that they make no NaN and divide by no zero. The compiler can't
/// fold a conversion to 16 bits, so those are spelt out.
template <class T>
T padding() {
  if constexpr (Half<T>) {
    return {std::is_same_v<T, Float16> ? 0x3C00 : 0x3F80};
  } else {
    return convert<T>(1.0F);
  }
}

template <class T, int packs, int width>
__forceinline__ Packs<T, packs, width> load_packs(const Operand& operand, std::int64_t offset,
                                                  std::int64_t stride, const Run<packs, width>& run) {
  const T* const first = static_cast<const T*>(operand.data) + offset;
  if constexpr (width > 1) {
    if (has_whole_packs(first, stride, run)) {
      Packs<T, packs, width> whole;
#pragma unroll
      for (int pack = 0; pack < packs; ++pack)
        whole.values[pack] = reinterpret_cast<const Packs<T, 1, width>*>(first + pack * run.gap)->values[0];
      return whole;
    }
  }
  Values<T, packs * width> loaded;
#pragma unroll
  for (T& value : loaded.values)
    value = operand.data == nullptr ? from_bits<T>(operand.number_bits) : padding<T>();
  if (operand.data != nullptr)
    step_through(first, stride, run, [&](T element, int i) { loaded.values[i] = element; });
  return std::bit_cast<Packs<T, packs, width>>(loaded);
}

template <class T, int packs, int width>
__forceinline__ Values<T, packs * width> load(const Operand& operand, std::int64_t offset,
                                              std::int64_t stride, const Run<packs, width>& run) {
  return std::bit_cast<Values<T, packs * width>>(load_packs<T>(operand, offset, stride, run));
}

template <class T, int packs, int width>
__forceinline__ void store(const Values<T, packs * width>& results, const Operand& operand,
                           std::int64_t stride, const Run<packs, width>& run) {
  T* const first = static_cast<T*>(operand.data) + run.offsets[result_slot];
  if (width > 1 && has_whole_packs(first, stride, run)) {
    const auto whole = std::bit_cast<Values<Values<T, width>, packs>>(results);
#pragma unroll
    for (int pack = 0; pack < packs; ++pack)
      *reinterpret_cast<Values<T, width>*>(first + pack * run.gap) = whole.values[pack];
  } else {
    step_through(first, stride, run, [&](T& element, int i) { element = results.values[i]; });
  }
}

inline void write(const WriteArguments& arguments) {
  for (int i = static_cast<int>(threadIdx.x); i < arguments.size; i += block_threads)
    arguments.target[i] = arguments.bytes[i];
}
