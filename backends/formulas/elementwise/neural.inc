// These formulas are activations and losses. See traits.inc.

struct Sigmoid : Unary<floats | hot> {
  template <class V, class Mask>
  static V of(V decay, Mask negative) {
    const V one = constant<V>(1);
    return select(negative, decay, one) / (one + decay);
  }
  template <class V>
  static V apply(V x) {
    // exp's argument is never positive, so it can't overflow.
    return of(exp(negate(abs(x))), is_negative(x));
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

/// Returns x * gate(t), for a gate that nears exp(t) as t falls. The gate is given `decay`, which is
/// exp(-abs(t)), and whether t is negative. Where the decay would be subnormal, x is multiplied twice by its
/// square root. At -Inf, the product's limit is 0.
template <class Gate, class V>
V gated(V x, V t) {
  const auto faint = t < constant<V>(is_f32<V> ? -80 : -700);
  const V decay = exp(select(faint, t * constant<V>(0.5), negate(abs(t))));
  return maximum(x, constant<V>(-largest<V>)) * select(faint, decay, Gate::of(decay, is_negative(t))) *
         select(faint, decay, constant<V>(1));
}

struct Swish : Unary<floats> {
  template <class V>
  static V argument(V x) {
    return x;
  }
  template <class V>
  static V apply(V x) {
    return gated<Sigmoid>(x, argument(x));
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

/// (1 + tanh(u)) / 2 is sigmoid(2 * u), which doesn't cancel for a negative u.
struct PreciseGelu : Unary<floats> {
  template <class V>
  static V argument(V x) {
    constexpr double scale = 1.5957691216057308;  // 2 * sqrt(2 / pi)
    return x * mul_add(x * x, constant<V>(scale * 0.044715), constant<V>(scale));
  }
  template <class V>
  static V apply(V x) {
    return gated<Sigmoid>(x, argument(x));
  }
};

struct SigmoidGelu : Unary<floats> {
  template <class V>
  static V argument(V x) {
    return constant<V>(1.702) * x;
  }
  template <class V>
  static V apply(V x) {
    return gated<Sigmoid>(x, argument(x));
  }
};

struct ExactGelu : Unary<floats> {
  /// Returns a times the standard normal distribution's mass above a. Using `erfc` would magnify the rounding
  /// of its argument by a^2, and underflow before the product does.
  template <class V>
  static V tail(V a) {
    a = minimum(a, constant<V>(is_f32<V> ? 15 : 39));  // Beyond this, the result is 0.
    const V ratio = a / (a + constant<V>(4));
    const V u = ratio - constant<V>(0.5);
    // These are Chebyshev fits of the mass times (a + 4) * exp(a^2 / 2).
    const V fit = is_f32<V> ? polynomial(u, 0.755285139, -1.21579319, 1.54854673, -1.49218645, 0.966498968,
                                         -0.240812877, -0.225342261, 0.200560856, 0.048383109, -0.0642858934)
                            : polynomial(u, 0.7552851304157515, -1.2157932839437835, 1.5485496029688754,
                                         -1.4921748636775534, 0.9663451982511915, -0.2412860468989779,
                                         -0.22270031118352213, 0.20874476056196603, 0.034136129028876576,
                                         -0.11832054697952062, -0.00195365532842123, 0.07197528301109447,
                                         0.002928662920894914, -0.04848756925860443, -0.01024216439272027,
                                         0.03341696538422533, 0.0172806953870345, -0.020219586853956584,
                                         -0.020022773818302007, 0.007643381548731051, 0.014600397383010048,
                                         0.0001524534184043178, -0.004048940085376609);
    // Veltkamp's split gives a high part whose square is exact, and from that what rounding took from a^2.
    const V spread = a * constant<V>(is_f32<V> ? 0x1p12 + 1 : 0x1p27 + 1);
    const V high = spread - (spread - a);
    const V square = a * a;
    const V lost = mul_add(a - high, a + high, high * high - square);
    const V factor = ratio * fit;
    const V minus_half = constant<V>(-0.5);
    return mul_add(factor, lost * minus_half, factor) * exp(square * minus_half);
  }

  template <class V>
  static V apply(V x) {
    const V below = tail(abs(x));
    return select(is_negative(x), negate(below), x - below);
  }
};

struct Gelu : Unary<floats> {
  /// The values of the parameter `approximate`.
  enum Approximation : std::uint8_t { none, by_tanh, by_sigmoid };

  template <class V>
  static V apply(V x, V approximate) {
    const auto chosen = static_cast<int>(lane_of(approximate, 0));
    if (chosen == by_tanh) return PreciseGelu::apply(x);
    return chosen == by_sigmoid ? SigmoidGelu::apply(x) : ExactGelu::apply(x);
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
    // An alpha of 0 gives 0 at -Inf too.
    return select(is_negative(x), select(is_zero(alpha), negate(alpha), alpha * x), x);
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
    return Affine::apply(x, constant<V>(1) - s, s * constant<V>(0.5));
  }
};

/// x is a count, and y the logarithm of its expected value.
struct LogPoissonLoss : Binary<floats> {
  /// Returns y, or 0 where x * y doesn't matter: exp(y) outgrows it as y grows, and 0 * log(0) is 0.
  template <class V>
  static V factor_of(V x, V y) {
    return select(either(is_zero(x), y > constant<V>(largest<V>)), constant<V>(0), y);
  }
  template <class V>
  static V steps(V x, V y, V factor) {
    return exp(y) - x * factor;
  }
  template <class V>
  static V apply(V x, V y) {
    return without_overflow<LogPoissonLoss>(x, y, factor_of(x, y));
  }
};

/// Adds Stirling's formula for log(x!). As in PyTorch, that term is 0 up to a count of 1.
struct FullLogPoissonLoss : Binary<floats> {
  template <class V>
  static V steps(V x, V y, V factor, V count, V slope, V rest) {
    return LogPoissonLoss::steps(x, y, factor) + (count * slope + rest);
  }
  template <class V>
  static V apply(V x, V y) {
    constexpr double half_log_two_pi = 0.91893853320467274;
    const auto above_one = x > constant<V>(1);
    const V zero = constant<V>(0);
    const V logarithm = log(x);
    return without_overflow<FullLogPoissonLoss>(
        x, y, LogPoissonLoss::factor_of(x, y), select(above_one, x, zero),
        select(above_one, logarithm - constant<V>(1), zero),
        select(above_one, mul_add(logarithm, constant<V>(0.5), constant<V>(half_log_two_pi)), zero));
  }
};

struct ScaledTanh : Ternary<floats> {
  /// Where b * x underflows, it is its own tanh.
  static Unbounded steps(Unbounded x, Unbounded a, Unbounded b) { return a * (b * x); }
  template <class V>
  static V apply(V x, V a, V b) {
    const V argument = select(both(is_zero(b), is_inf(x)), b, b * x);  // A b of 0 gives 0 at an infinity too.
    return redone_where<ScaledTanh>(product_vanishes(b, x), a * tanh(argument), x, a, b);
  }
};

struct SetRange : Ternary<floats> {
  template <class V>
  static V steps(V fraction, V low, V high) {
    return floor(fraction * (high - low)) + low;
  }
  template <class V>
  static V apply(V x, V low, V high) {
    const auto inside = both(at_most(low, x), at_most(x, high));
    const V fraction = select(both(is_zero(low), high == constant<V>(1)), Sigmoid::apply(x), x);
    const V moved = steps(fraction, low, high);
    const auto suspect = either(has_overflowed(moved), product_vanishes(fraction, high - low));
    return redone_where<SetRange>(both(invert(inside), suspect), select(inside, x, moved), fraction, low,
                                  high);
  }
};

// These finish what two reductions began: `top` is the TAD's greatest value, and `total` its
// `ShiftedExponentials`.

/// The last term makes the whole TAD NaN if its top is infinite.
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
