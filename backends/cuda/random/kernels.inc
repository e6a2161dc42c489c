// The distribution and the dtypes are run-time arguments, since generating the random words takes far longer
// than branching on them.

#pragma once

#ifdef OPX_DEVICE_CODE
namespace opx::formulas {
// clang-format off
#include "backends/formulas/random/math.inc"
#include "backends/formulas/random/draws.inc"
#include "backends/formulas/random/samplers.inc"
// clang-format on
}  // namespace opx::formulas
#endif

namespace opx::cuda {

/// A thread of `draw` takes this many neighbouring elements, which is one Philox block in f32.
inline constexpr int draws_in_a_thread = formulas::draws::block_words;

/// The fields mirror those of `opx::RandomPlan`. A pointer is null if the plan lacks that view.
struct RandomArguments {
  formulas::draws::Draw draw;
  /// This space has one place for each element, numbered by row-major index.
  Space elements;
  const void* x;
  const void* y;
  void* z;
  /// These two are indices into `DType`.
  int input_dtype;
  int z_dtype;

  const void* pool;
  /// `choice` moves an element as `parts` unsigned integers of `z_dtype`. The stride counts those.
  std::int64_t pool_stride;
  int parts;
  const double* totals;
};

#ifdef OPX_DEVICE_CODE

template <class T>
__forceinline__ T read_float(const void* first, int dtype, std::int64_t offset, T if_absent) {
  T value = if_absent;
  if (first == nullptr) return value;
  visit_float(dtype,
              [&](auto type) { value = convert<T>(static_cast<const decltype(type)*>(first)[offset]); });
  return value;
}

/// Only a double may be written to an integer or a bool.
template <class T>
__forceinline__ void write_drawn(const RandomArguments& arguments, std::int64_t offset, T value) {
  const auto write_as = [&](auto type) {
    static_cast<decltype(type)*>(arguments.z)[offset] = convert<decltype(type)>(value);
  };
  visit_float(arguments.z_dtype, write_as);
  if constexpr (std::is_same_v<T, double>) {
    visit_among(arguments.z_dtype, write_as, bool{});
    visit_integer(arguments.z_dtype, write_as);
  }
}

template <class T>
void draw(const RandomArguments& arguments) {
  using namespace formulas::draws;
  const Draw& call = arguments.draw;
  const std::int64_t group = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  const std::int64_t first = group * draws_in_a_thread;
  if (first >= arguments.elements.size) return;

  const bool tosses = is_toss(call.distribution);
  const int blocks = tosses ? 1 : words_in<T>;
  const auto earlier = block_at(call, group * blocks);
  T values[draws_in_a_thread]{};
  if (!tosses) {
    const auto later = is_single<T> ? earlier : block_at(call, group * blocks + 1);
    const auto low = continuous_pair<T>(call.distribution, call, earlier.words);
    const auto high = continuous_pair<T>(call.distribution, call, later.words + (is_single<T> ? 2 : 0));
    values[0] = low.first;
    values[1] = low.second;
    values[2] = high.first;
    values[3] = high.second;
  }
#pragma unroll
  for (int i = 0; i < draws_in_a_thread; ++i) {
    if (first + i >= arguments.elements.size) return;
    const Place place = locate(arguments.elements, first + i);
    if (tosses) {
      const T x = read_float<T>(arguments.x, arguments.input_dtype, place.offsets[0], call.probability);
      const T y = read_float<T>(arguments.y, arguments.input_dtype, place.offsets[1], 0);
      const double probability = call.distribution == Distribution::bernoulli ? x : call.probability;
      values[i] = tossed(call.distribution, call, succeeds(earlier.words[i], probability), x, y);
    }
    write_drawn(arguments, place.offsets[result_slot], values[i]);
  }
}

/// This is a template only so that other kernels don't pay to compile it.
template <class Arguments>
void sample(const Arguments& arguments) {
  using formulas::draws::Distribution;
  const formulas::draws::Draw& call = arguments.draw;
  const std::int64_t index = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  if (index >= arguments.elements.size) return;
  const Place place = locate(arguments.elements, index);
  const std::int64_t offset = place.offsets[result_slot];

  if (call.distribution == Distribution::randint) {
    const std::uint64_t value =
        call.least + formulas::draws::integer_up_to(call.range, block_at(call, index).words);
    visit_unsigned(arguments.z_dtype, [&](auto type) {
      static_cast<decltype(type)*>(arguments.z)[offset] = static_cast<decltype(type)>(value);
    });
  } else if (call.distribution == Distribution::choice) {
    const std::int64_t source = chosen_position(call, index, arguments.totals) * arguments.pool_stride;
    visit_unsigned(arguments.z_dtype, [&](auto type) {
      using Part = decltype(type);
      for (int i = 0; i < arguments.parts; ++i)
        static_cast<Part*>(arguments.z)[offset * arguments.parts + i] =
            static_cast<const Part*>(arguments.pool)[source + i];
    });
  } else {
    const double probability =
        read_float(arguments.x, arguments.input_dtype, place.offsets[0], call.probability);
    write_drawn(arguments, offset, formulas::draws::sample(call, index, probability));
  }
}

#endif

}  // namespace opx::cuda
