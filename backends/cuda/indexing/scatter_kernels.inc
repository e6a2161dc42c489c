// Integer atomics give the same result in any order, so `scatter_add` adds floats in fixed point. Each
// element that gets values has a few limbs, which are scaled to the exponent of its largest value. They can't
// overflow, and they lose far less than one rounding of that value would.

#pragma once

namespace opx::cuda {

/// The passes of `scatter_add`, in their order.
enum class ScatterPass : std::uint8_t {
  /// Picks for each index one of the positions that have it. Which one doesn't matter.
  choose_leaders,
  find_exponents,
  add_limbs,
  /// Each leader adds its sums to z.
  store,
};

/// The fields that have no comment mirror those of `opx::ScatterAddPlan`.
struct ScatterAddArguments {
  ScatterPass pass;
  const void* values;
  const std::int64_t* indices;
  void* z;
  /// These two are indices into `DType`. An integer dtype is given as the unsigned one.
  int values_dtype;
  int z_dtype;
  /// It has a place for each value. The y offset counts within a slice, and the w offset is the position.
  Space space;
  std::int64_t count;
  std::int64_t extent;
  std::int64_t z_step;
  std::int64_t index_step;
  std::int64_t first_index;
  std::int64_t slice_size;
  /// It has an entry for each index.
  std::int64_t* leaders;
  /// Each limb, and then the exponents, is a plane of `sums` words. They start as zeros.
  unsigned long long* words;
  std::int64_t sums;
  int limbs;
  int limb_bits;
  Checker checker;
};

#ifdef OPX_DEVICE_CODE

/// An exponent word is the greatest key of the values: 0 for -0, 1 for +0, or one of these.
inline constexpr int scatter_exponent_bias = 2048;
inline constexpr unsigned long long scatter_non_finite_key = 4096;

inline unsigned long long scatter_key_of(double value) {
  if (!is_finite(value)) return scatter_non_finite_key;
  if (value == 0) return std::bit_cast<std::uint64_t>(value) == 0 ? 1 : 0;
  int exponent = 0;
  ::frexp(value, &exponent);
  const std::int64_t key = std::int64_t{exponent} + scatter_exponent_bias;
  return static_cast<unsigned long long>(key);
}

/// If any value isn't finite, the first limb holds their `NonFiniteBits` instead of a sum.
inline void add_to_limbs(const ScatterAddArguments& arguments, unsigned long long* limbs,
                         unsigned long long key, double value) {
  if (key == scatter_non_finite_key) {
    if (!is_finite(value)) atomicOr(reinterpret_cast<unsigned*>(limbs), non_finites_of(value));
    return;
  }
  double rest = ::ldexp(value, arguments.limb_bits + scatter_exponent_bias - static_cast<int>(key));
  for (int limb = 0; limb < arguments.limbs && rest != 0; ++limb) {
    const double whole = ::trunc(rest);
    atomicAdd(limbs + limb * arguments.sums,
              static_cast<unsigned long long>(static_cast<std::int64_t>(whole)));
    rest = (rest - whole) * static_cast<double>(std::int64_t{1} << arguments.limb_bits);
  }
}

inline double total_of_limbs(const ScatterAddArguments& arguments, const unsigned long long* limbs,
                             unsigned long long key, double old) {
  if (key == scatter_non_finite_key) {
    const auto infinity = std::bit_cast<double>(std::uint64_t{0x7FF} << 52U);
    const bool has_nan = (limbs[0] & not_a_number) != 0;
    return old + (has_nan || (limbs[0] & positive_infinity) != 0 ? infinity : 0) -
           (has_nan || (limbs[0] & negative_infinity) != 0 ? infinity : 0);
  }
  if (key == 0 || !is_finite(old)) return old;
  double sum = 0;
  for (int limb = arguments.limbs - 1; limb >= 0; --limb) {
    sum = ::ldexp(sum + static_cast<double>(static_cast<std::int64_t>(limbs[limb * arguments.sums])),
                  -arguments.limb_bits);
  }
  const int exponent = static_cast<int>(key) - scatter_exponent_bias;
  const double total = old + ::ldexp(sum, exponent);
  // The values' own sum may overflow, though the old element brings it back into range.
  return is_finite(total) ? total : 2 * (old / 2 + ::ldexp(sum, exponent - 1));
}

template <class = void>
__forceinline__ void scatter_add(const ScatterAddArguments& arguments) {
  const std::int64_t number = std::int64_t{blockIdx.x} * block_threads + threadIdx.x;
  const ScatterPass pass = arguments.pass;
  if (number >= (pass == ScatterPass::choose_leaders ? arguments.count : arguments.space.size)) return;
  const Place place = locate(arguments.space, number);
  const std::int64_t position = pass == ScatterPass::choose_leaders ? number : place.offsets[2];
  const std::int64_t given = arguments.indices[position];
  const std::int64_t index = given < 0 ? given + arguments.extent : given;
  if (index < 0 || index >= arguments.extent) return;
  if (pass == ScatterPass::choose_leaders) {
    arguments.leaders[index] = position;
    return;
  }
  // There is a slice of sums for each index or for each position, whichever are fewer.
  const std::int64_t leader = arguments.leaders[index];
  const std::int64_t slice = arguments.extent <= arguments.count ? index : leader;
  unsigned long long* const limbs = arguments.words + slice * arguments.slice_size + place.offsets[1];
  const std::int64_t z_offset = place.offsets[result_slot] + index * arguments.z_step;
  if (pass == ScatterPass::store && leader != position) return;
  if (arguments.z_dtype < place_of<Float16>) {
    return visit_unsigned(arguments.z_dtype, [&](auto type) {
      using T = decltype(type);
      if (pass == ScatterPass::store) {
        static_cast<T*>(arguments.z)[z_offset] += static_cast<T>(*limbs);
      } else {
        atomicAdd(limbs,
                  static_cast<unsigned long long>(static_cast<const T*>(arguments.values)[place.offsets[0]]));
      }
    });
  }

  unsigned long long* const key = limbs + arguments.limbs * arguments.sums;
  const bool stores = pass == ScatterPass::store;
  double operand = 0;
  visit_float(stores ? arguments.z_dtype : arguments.values_dtype, [&](auto type) {
    const auto* const elements = static_cast<const decltype(type)*>(stores ? arguments.z : arguments.values);
    operand = convert<double>(elements[stores ? z_offset : place.offsets[0]]);
  });
  if (pass == ScatterPass::find_exponents) {
    // Most values don't raise the key, and a plain load shows that without a contended atomic.
    const volatile unsigned long long& known = *key;
    if (const unsigned long long own = scatter_key_of(operand); own > known) atomicMax(key, own);
    return;
  }
  if (!stores) return add_to_limbs(arguments, limbs, *key, operand);

  const double total = total_of_limbs(arguments, limbs, *key, operand);
  Suspect suspect{};
  visit_float(arguments.z_dtype, [&](auto type) {
    using T = decltype(type);
    suspect.value = non_finites_of(static_cast<T*>(arguments.z)[z_offset] = convert<T>(total));
  });
  if (suspect.value == 0 || arguments.checker.evidence == nullptr) return;
  suspect.index = arguments.first_index + place.offsets[index_slot] + index * arguments.index_step;
  suspect.operands[0] = non_finites_of(operand);
  if (*key == scatter_non_finite_key && !arguments.checker.overflowed[2])
    suspect.operands[2] = static_cast<NonFiniteBits>(*limbs);
  report(arguments.checker, suspect);
}

#endif

}  // namespace opx::cuda
