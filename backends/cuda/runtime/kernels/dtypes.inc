// Some kernels take dtypes as run-time arguments, since a kernel for each pair would make hundreds.

template <class T, class First, class... Others>
constexpr int place_among() {
  if constexpr (std::is_same_v<T, First>) {
    return 0;
  } else {
    return 1 + place_among<T, Others...>();
  }
}

/// The index of T's dtype in `DType`.
template <class T>
inline constexpr int place_of =
    place_among<T, bool, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::int8_t, std::int16_t,
                std::int32_t, std::int64_t, Float16, BFloat16, float, double, std::complex<float>,
                std::complex<double>>();

/// Calls `visit` with the one of `types`, if any, whose type has the index `dtype` in `DType`.
template <class Visitor, class... Types>
__forceinline__ void visit_among(int dtype, Visitor visit, Types... types) {
  static_cast<void>(((dtype == place_of<Types> && (visit(types), true)) || ...));
}

template <class Visitor>
__forceinline__ void visit_unsigned(int dtype, Visitor visit) {
  visit_among(dtype, visit, std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{});
}

template <class Visitor>
__forceinline__ void visit_integer(int dtype, Visitor visit) {
  visit_unsigned(dtype, visit);
  visit_among(dtype, visit, std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{});
}

template <class Visitor>
__forceinline__ void visit_float(int dtype, Visitor visit) {
  visit_among(dtype, visit, Float16{}, BFloat16{}, float{}, double{});
}

/// A bool is visited as a u8.
template <class Visitor>
__forceinline__ void visit_number(int dtype, Visitor visit) {
  visit_integer(dtype == place_of<bool> ? place_of<std::uint8_t> : dtype, visit);
  visit_float(dtype, visit);
  visit_among(dtype, visit, std::complex<float>(0, 0), std::complex<double>(0, 0));
}
