// This file defines complex numbers, and the part of the vocabulary that applies to them. See traits.inc.

template <class V>
struct Complex {
  V re;
  V im;
};

template <class V>
Complex<V> plus(Complex<V> x, Complex<V> y) {
  return {x.re + y.re, x.im + y.im};
}

template <class V>
Complex<V> minus(Complex<V> x, Complex<V> y) {
  return {x.re - y.re, x.im - y.im};
}

template <class V>
Complex<V> operator+(Complex<V> x, Complex<V> y) {
  return plus(x, y);
}

template <class V>
Complex<V> operator-(Complex<V> x, Complex<V> y) {
  return minus(x, y);
}

template <class V>
auto operator==(Complex<V> x, Complex<V> y) {
  return both(x.re == y.re, x.im == y.im);
}

template <class V>
Complex<V> negate(Complex<V> x) {
  return {negate(x.re), negate(x.im)};
}

template <class V>
V abs(Complex<V> x) {
  return hypot(x.re, x.im);
}

template <class V>
Complex<V> multiply(Complex<V> x, Complex<V> y) {
  return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

template <class V>
auto is_nan(Complex<V> x) {
  return either(is_nan(x.re), is_nan(x.im));
}

template <class V>
auto is_inf(Complex<V> x) {
  return either(is_inf(x.re), is_inf(x.im));
}

template <class V>
auto is_zero(Complex<V> x) {
  return both(is_zero(x.re), is_zero(x.im));
}

template <class Mask, class V>
Complex<V> select(Mask holds, Complex<V> yes, Complex<V> no) {
  return {select(holds, yes.re, no.re), select(holds, yes.im, no.im)};
}

/// Makes a real number complex, so that one formula can serve both.
template <class V>
Complex<V> as_complex(V x) {
  return {x, constant<V>(0)};
}

template <class V>
Complex<V> as_complex(Complex<V> x) {
  return x;
}
