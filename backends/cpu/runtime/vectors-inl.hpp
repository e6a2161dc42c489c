// These operations work alike on one of Highway's vectors and on a pair of them. The guard toggles, since
// this is compiled once per target.
#if defined(OPX_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPX_VECTORS_INL
#undef OPX_VECTORS_INL
#else
#define OPX_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace opx::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Two vectors, or two such pairs. Each step of a function is taken for both before the next step. A
/// processor doesn't look far enough ahead to overlap long chains of steps that follow each other in the
/// code.
template <class V>
struct VectorPair {
  V low;
  V high;
};

template <class V>
HWY_INLINE VectorPair<V> pair_of(V low, V high) {
  return {low, high};
}

template <class V>
struct SingleVector {
  using Type = V;
};

template <class V>
struct SingleVector<VectorPair<V>> : SingleVector<V> {};

template <class V>
inline constexpr bool is_pair = !std::is_same_v<V, typename SingleVector<V>::Type>;

template <class V>
using Lane = hn::TFromV<typename SingleVector<V>::Type>;

/// Applies a function of single vectors to those of the arguments that are in the same place.
template <class Function, class V, class... More>
HWY_INLINE auto per_vector(Function function, V x, More... more) {
  if constexpr (is_pair<V>) {
    const auto low = per_vector(function, x.low, more.low...);
    return pair_of(low, per_vector(function, x.high, more.high...));
  } else {
    return function(x, more...);
  }
}

template <class V>
HWY_INLINE V constant(double value) {
  if constexpr (is_pair<V>) {
    const auto half = constant<decltype(V::low)>(value);
    return {half, half};
  } else {
    return hn::Set(hn::DFromV<V>(), static_cast<Lane<V>>(value));
  }
}

/// The lanes' bits as unsigned integers.
template <class V>
HWY_INLINE auto bits(V x) {
  if constexpr (is_pair<V>) {
    return pair_of(bits(x.low), bits(x.high));
  } else {
    return hn::BitCast(hn::RebindToUnsigned<hn::DFromV<V>>(), x);
  }
}

template <class V, class Bits>
HWY_INLINE V from_bits(Bits x) {
  if constexpr (is_pair<V>) {
    return {from_bits<decltype(V::low)>(x.low), from_bits<decltype(V::low)>(x.high)};
  } else {
    return hn::BitCast(hn::DFromV<V>(), x);
  }
}

template <class V>
HWY_INLINE VectorPair<V> operator+(VectorPair<V> x, VectorPair<V> y) {
  return {x.low + y.low, x.high + y.high};
}

template <class V>
HWY_INLINE VectorPair<V> operator-(VectorPair<V> x, VectorPair<V> y) {
  return {x.low - y.low, x.high - y.high};
}

template <class V>
HWY_INLINE VectorPair<V> operator*(VectorPair<V> x, VectorPair<V> y) {
  return {x.low * y.low, x.high * y.high};
}

template <class V>
HWY_INLINE VectorPair<V> operator/(VectorPair<V> x, VectorPair<V> y) {
  return {x.low / y.low, x.high / y.high};
}

template <class V>
HWY_INLINE V mul_add(V x, V y, V addend) {
  if constexpr (is_pair<V>) {
    return {mul_add(x.low, y.low, addend.low), mul_add(x.high, y.high, addend.high)};
  } else {
    return hn::MulAdd(x, y, addend);
  }
}

/// Returns addend - x * y.
template <class V>
HWY_INLINE V neg_mul_add(V x, V y, V addend) {
  if constexpr (is_pair<V>) {
    return {neg_mul_add(x.low, y.low, addend.low), neg_mul_add(x.high, y.high, addend.high)};
  } else {
    return hn::NegMulAdd(x, y, addend);
  }
}

/// Evaluates by Horner's rule. The coefficients start with the constant term.
template <class V, class... Higher>
HWY_INLINE V polynomial(V x, double coefficient, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant<V>(coefficient);
  } else {
    return mul_add(polynomial(x, higher...), x, constant<V>(coefficient));
  }
}

/// Returns the bits of x, shifted to the left.
template <int places, class V>
HWY_INLINE auto bits_shifted_left(V x) {
  return per_vector([](auto each) HWY_ATTR { return hn::ShiftLeft<places>(bits(each)); }, x);
}

}  // namespace opx::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
