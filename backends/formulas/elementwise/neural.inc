// Activations and losses. See traits.inc.

struct Sigmoid : Unary<floats | hot> {
  template <class V, class Mask>
  static V of(V decay, Mask negative) {
    const V one = constant<V>(1);
    return select(negative, decay, one) / (one + decay);
  }
  template <class V>
  static V apply(V x) {
    return of(exp(negate(abs(x))), is_negative(x));  // Of a negative number only, so it can't overflow.
  }
};

struct Softplus : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return maximum(x, constant<V>(0)) + log1p(exp(negate(abs(x))));
  }
};

struct LogSigmoid : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return negate(Softplus::apply(negate(x)));
  }
};

struct HardSigmoid : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return clipped((x + constant<V>(2.5)) / constant<V>(5), constant<V>(0), constant<V>(1));
  }
};

struct Softsign : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return select(is_inf(x), copy_sign(constant<V>(1), x), x / (constant<V>(1) + abs(x)));
  }
};

/// x * gate(t), for a gate that nears exp(t) as t falls. The gate is given `decay`, exp(-abs(t)), and whether
/// t is negative. Where the decay would be subnormal, x takes its root twice. At -Inf, the product's limit is
/// 0.
template <class Gate, class V>
V gated(V x, V t) {
  const auto faint = t < constant<V>(is_f32<V> ? -80 : -700);
  const V decay = exp(select(faint, t * constant<V>(0.5), negate(abs(t))));
  return maximum(x, constant<V>(-largest<V>)) * select(faint, decay, Gate::of(decay, is_negative(t))) *
         select(faint, decay, constant<V>(1));
}

struct Swish : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return gated<Sigmoid>(x, x);
  }
};

struct Mish : Unary<floats> {
  /// tanh(softplus(t)) is n / (n + 2), for n = exp(t) * (exp(t) + 2).
  template <class V, class Mask>
  static V of(V decay, Mask negative) {
    const V two = constant<V>(2);
    const V above = select(negative, decay * (decay + two), mul_add(two, decay, constant<V>(1)));
    return above / mul_add(two, select(negative, constant<V>(1), decay * decay), above);
  }
  template <class V>
  static V apply(V x) {
    return gated<Mish>(x, x);
  }
};

struct Gelu : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return gated<Sigmoid>(x, constant<V>(1.702) * x);
  }
};

/// (1 + tanh(u)) / 2 is sigmoid(2 * u), which doesn't cancel for a negative u.
struct PreciseGelu : Unary<floats> {
  template <class V>
  static V apply(V x) {
    constexpr double scale = 1.5957691216057308;  // 2 * sqrt(2 / pi)
    return gated<Sigmoid>(x, x * mul_add(x * x, constant<V>(scale * 0.044715), constant<V>(scale)));
  }
};

struct HardTanh : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return clipped(x, constant<V>(-1), constant<V>(1));
  }
};

struct RectifiedTanh : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return maximum(tanh(x), constant<V>(0));
  }
};

struct RationalTanh : Unary<floats> {
  template <class V>
  static V apply(V x) {
    // Beyond this limit the ratio is 1 anyway, and its terms would overflow.
    const V u = minimum(abs(x) * constant<V>(2. / 3), constant<V>(1e6));
    const V square = u * u;
    const V sum = mul_add(square, mul_add(square, constant<V>(1.41645), constant<V>(1)), u);
    return copy_sign(constant<V>(1.7159) * (sum / (constant<V>(1) + sum)), x);
  }
};

struct Relu : Unary<numbers> {
  template <class V>
  static V apply(V x, V cutoff) {
    return maximum(x, cutoff);
  }
};

struct Relu6 : Unary<numbers> {
  template <class V>
  static V apply(V x, V cutoff) {
    return clipped(x, cutoff, constant<V>(6));
  }
};

struct Step : Unary<numbers> {
  template <class V>
  static V apply(V x, V cutoff) {
    return one_where<V>(x > cutoff);
  }
};

struct LeakyRelu : Unary<floats> {
  template <class V>
  static V apply(V x, V alpha) {
    return select(is_negative(x), alpha * x, x);
  }
};

struct Elu : Unary<floats> {
  template <class V>
  static V apply(V x, V alpha) {
    return select(is_negative(x), alpha * expm1(x), x);
  }
};

struct Selu : Unary<floats> {
  template <class V>
  static V apply(V x) {
    constexpr double scale = 1.0507009873554805;
    return select(is_negative(x), constant<V>(scale * 1.6732632423543773) * expm1(x), constant<V>(scale) * x);
  }
};

struct StabilizeHalf : Unary<floats> {
  template <class V>
  static V apply(V x) {
    return select(at_most(x, constant<V>(0)), constant<V>(0x1p-24), x);
  }
};

struct Stabilize : Binary<floats> {
  template <class V>
  static V apply(V x, V k) {
    const V limit = constant<V>(3.79297773665);
    return select(abs(k * x) > limit, copy_sign(limit, k * x) / k, x);
  }
};

struct SmoothLabel : Binary<floats> {
  template <class V>
  static V apply(V x, V s) {
    return x * (constant<V>(1) - s) + s * constant<V>(0.5);
  }
};

struct LogPoissonLoss : Binary<floats> {
  template <class V>
  static V apply(V x, V y) {
    return exp(y) - x * y;
  }
};

struct FullLogPoissonLoss : Binary<floats> {
  template <class V>
  static V apply(V x, V y) {
    constexpr double half_log_two_pi = 0.91893853320467274;
    const V logarithm = log(x);
    const V stirling =
        (x * logarithm - x) + mul_add(logarithm, constant<V>(0.5), constant<V>(half_log_two_pi));
    return LogPoissonLoss::apply(x, y) + stirling;
  }
};

struct ScaledTanh : Ternary<floats> {
  template <class V>
  static V apply(V x, V a, V b) {
    return a * tanh(b * x);
  }
};

struct SetRange : Ternary<floats> {
  template <class V>
  static V apply(V x, V low, V high) {
    const V fraction = select(both(is_zero(low), high == constant<V>(1)), Sigmoid::apply(x), x);
    return select(both(at_most(low, x), at_most(x, high)), x, floor(fraction * (high - low)) + low);
  }
};

// These finish what two reductions began: `top` is the TAD's greatest value, and `total` its
// `ShiftedExponentials`.

/// The last term makes all of the TAD NaN if its top is infinite.
struct Softmax : Ternary<floats | third_is_wide> {
  template <class V>
  static V apply(V x, V top, V total) {
    return exp(x - top) / total + top * constant<V>(0);
  }
};

struct LogSoftmax : Ternary<floats | third_is_wide> {
  template <class V>
  static V apply(V x, V top, V log_total) {
    return (x - top) - log_total + top * constant<V>(0);
  }
};

struct LogSumExp : Ternary<floats | third_is_wide> {
  template <class V>
  static V apply(V top, V /*unused*/, V log_total) {
    return top + log_total;
  }
};

struct Neural : FormulaList<Sigmoid, Softplus, LogSigmoid, HardSigmoid, Softsign, Swish, Mish, Gelu,
                            PreciseGelu, HardTanh, RectifiedTanh, RationalTanh, Relu, Relu6, Step, LeakyRelu,
                            Elu, Selu, StabilizeHalf, Stabilize, SmoothLabel, LogPoissonLoss,
                            FullLogPoissonLoss, ScaledTanh, SetRange, Softmax, LogSoftmax, LogSumExp> {};
