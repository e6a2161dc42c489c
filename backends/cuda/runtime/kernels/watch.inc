// The panic check: a test in registers, and a cold path that leaves evidence for the host.

template <class T>
inline constexpr bool is_float = std::is_floating_point_v<T> || Half<T> || ComplexElement<T>;

/// The value in the type that arithmetic on it is done in.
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

/// The other way: what a formula gave, as an element.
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
Flaws flaws_of(T value) {
  if (is_finite(value)) return 0;
  const auto number = computable(value);
  return formulas::is_nan(number) ? not_a_number : number > 0 ? positive_infinity : negative_infinity;
}

template <class T>
Flaws flaws_of(std::complex<T> value) {
  return flaws_of(value.real()) | flaws_of(value.imag());
}

struct Suspect {
  std::int64_t index;
  Flaws value;
  Flaws operands[4];
  /// Only an elementwise op has these.
  double x;
  double y;
};

/// Notes the suspect, and counts it if it is watched for, by the rules of `Findings::add`.
__noinline__ inline void report(const Lookout& lookout, Suspect suspect) {
  if (suspect.value == 0) return;
  // A complex number's other part may be an Inf.
  if (!lookout.nan && suspect.value != not_a_number) suspect.value &= ~not_a_number;
  const bool nan = (suspect.value & not_a_number) != 0;
  constexpr int made = 8;
  int source = made;
  Flaws flaws = suspect.value;
  bool same_inf = false;
  for (int i = 3; i >= 0; --i) {
    const bool same = !nan && suspect.operands[i] == suspect.value;
    if ((nan ? suspect.operands[i] & not_a_number : suspect.operands[i]) != 0 && (same || !same_inf))
      source = 2 * i + (suspect.operands[i] == negative_infinity ? 1 : 0);
    same_inf = same_inf || same;
    flaws |= suspect.operands[i] << (flaw_bits * (i + 1));
  }

  Evidence& evidence = *lookout.evidence;
  const unsigned sighting = 1U << (source + (made + 1) * (nan                                  ? 0
                                                          : suspect.value == negative_infinity ? 2
                                                                                               : 1));
  const volatile unsigned& sighted = evidence.sightings;
  if ((sighted & sighting) == 0 && atomicOr(&evidence.sightings, sighting) == 0) *lookout.alarm = 1;
  if (!(nan ? lookout.nan : lookout.inf) || (lookout.only_new && source != made)) return;
  atomicAdd(nan ? &evidence.nan_count : &evidence.inf_count, 1ULL);
  if (suspect.value == negative_infinity) atomicAdd(&evidence.negative_inf_count, 1ULL);
  const unsigned long long rank = ~static_cast<unsigned long long>(suspect.index) << piece_bits;
  // Mostly an earlier element is known, and a plain load shows that without queueing for the word.
  const volatile unsigned long long& known = evidence.first[0];
  if (known > rank || atomicMax(&evidence.first[0], rank | flaws) > rank) return;
  constexpr int pieces = 64 / piece_bits;
  constexpr std::uint64_t piece_mask = (1U << piece_bits) - 1;
  for (int i = 0; i < 2 * pieces; ++i) {
    const auto bits = std::bit_cast<std::uint64_t>(i < pieces ? suspect.x : suspect.y);
    atomicMax(&evidence.first[1 + i], rank | ((bits >> (piece_bits * (i % pieces))) & piece_mask));
  }
}
