// The panic check is a test in registers, and a cold path that leaves evidence for the host.

template <class T>
inline constexpr bool is_float = std::is_floating_point_v<T> || Half<T> || ComplexElement<T>;

/// Converts an element to the type in which its arithmetic is done.
template <class T>
auto computable(T value) {
  if constexpr (Half<T>) {
    return widen(value);
  } else if constexpr (ComplexElement<T>) {
    return formulas::Complex<typename T::value_type>{value.real(), value.imag()};
  } else {
    return value;
  }
}

/// Converts a formula's result back to an element.
template <class T, class V>
T stored(V value) {
  return convert<T>(value);
}

template <class T, class V>
T stored(formulas::Complex<V> value) {
  return convert<T>(value.re, value.im);
}

template <class T>
bool is_finite(T value) {
  if constexpr (ComplexElement<T>) {
    return is_finite(value.real()) && is_finite(value.imag());
  } else if constexpr (is_float<T>) {
    using Computed = decltype(computable(value));
    return std::abs(computable(value)) <= static_cast<Computed>(formulas::largest<Computed>);
  } else {
    return true;
  }
}

template <class T>
NonFiniteBits non_finites_of(T value) {
  if (is_finite(value)) return 0;
  const auto number = computable(value);
  return formulas::is_nan(number) ? not_a_number : number > 0 ? positive_infinity : negative_infinity;
}

template <class T>
NonFiniteBits non_finites_of(std::complex<T> value) {
  return non_finites_of(value.real()) | non_finites_of(value.imag());
}

struct Suspect {
  std::int64_t index;
  NonFiniteBits value;
  NonFiniteBits operands[4];
  /// Only an elementwise op has these.
  double x;
  double y;
};

/// Notes the suspect, and counts it if it is watched for, by the rules of `Findings::add`.
__noinline__ inline void report(const Checker& checker, Suspect suspect) {
  if (suspect.value == 0) return;
  // A complex number's other part may be an Inf.
  if (!checker.nan && suspect.value != not_a_number) suspect.value &= ~not_a_number;
  const bool nan = (suspect.value & not_a_number) != 0;
  constexpr int made = 8;
  int source = made;
  NonFiniteBits non_finites = suspect.value;
  unsigned same_inf = 0;
  unsigned not_finite = 0;
  for (int i = 3; i >= 0; --i) {
    const bool same = !nan && suspect.operands[i] == suspect.value;
    if ((nan ? suspect.operands[i] & not_a_number : suspect.operands[i]) != 0 && (same || same_inf == 0))
      source = 2 * i + (suspect.operands[i] == negative_infinity ? 1 : 0);
    if (same) same_inf |= 1U << i;
    if (suspect.operands[i] != 0) not_finite |= 1U << i;
    non_finites |= suspect.operands[i] << (non_finite_bits * (i + 1));
  }

  Evidence& evidence = *checker.evidence;
  const unsigned seen_bit = 1U << (source + (made + 1) * (nan                                  ? 0
                                                          : suspect.value == negative_infinity ? 2
                                                                                               : 1));
  const volatile unsigned& seen_bits = evidence.sources_seen;
  if ((seen_bits & seen_bit) == 0 && atomicOr(&evidence.sources_seen, seen_bit) == 0) *checker.flag = 1;
  if (!(nan ? checker.nan : checker.inf) || (checker.only_new && source != made)) return;
  if (!nan && source != made && ((same_inf != 0 ? same_inf : not_finite) & ~checker.intended) == 0) return;
  atomicAdd(nan ? &evidence.nan_count : &evidence.inf_count, 1ULL);
  if (suspect.value == negative_infinity) atomicAdd(&evidence.negative_inf_count, 1ULL);
  const unsigned long long rank = ~static_cast<unsigned long long>(suspect.index) << piece_bits;
  // Usually an earlier element is already recorded, and a plain load shows that without a contended atomic.
  const volatile unsigned long long& known = evidence.first[0];
  if (known > rank || atomicMax(&evidence.first[0], rank | non_finites) > rank) return;
  constexpr int pieces = 64 / piece_bits;
  for (int i = 0; i < 2 * pieces; ++i) {
    const auto bits = std::bit_cast<std::uint64_t>(i < pieces ? suspect.x : suspect.y);
    atomicMax(&evidence.first[1 + i], rank | ((bits >> (piece_bits * (i % pieces))) & piece_mask));
  }
}
