// Both back ends sort and search by the keys below. The file has no includes and no guard, since NVRTC
// compiles it too.

/// Says how an element becomes a key: a signed integer that rises in the order that was asked for. -0 and +0
/// share a key, and so do all NaNs. The rule applies to the element's bits at the top of a 64-bit word.
struct KeyRule {
  int element_bytes;
  /// These bits are inverted first.
  std::int64_t flip;
  /// The bits of +Inf, or 0 for integers.
  std::int64_t infinity;
  /// The least or the greatest integer.
  std::int64_t nan_key;
};

/// The element is in the low bytes of `bits`. If it has at most 32, the key's high half orders it too.
inline std::int64_t sort_key(std::uint64_t bits, const KeyRule& rule) {
  const std::int64_t word = static_cast<std::int64_t>(bits << (64 - 8 * rule.element_bytes)) ^ rule.flip;
  if (rule.infinity == 0) return word;
  const std::int64_t magnitude = word & std::numeric_limits<std::int64_t>::max();
  const std::int64_t sign = word >> 63;
  return magnitude > rule.infinity ? rule.nan_key : (magnitude ^ sign) - sign;
}

inline bool is_nan_key(std::int64_t key, const KeyRule& rule) {
  return rule.infinity != 0 && key == rule.nan_key;
}

/// What a search of an ascending vector tells of a value.
enum class Search : std::uint8_t { count_less, count_not_greater, is_present, is_absent };
