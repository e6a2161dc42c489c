// Each kind of map declares its types, and turns a run's inputs into its results.

template <int input_count, class Input, class Output, class ThirdInput = Input>
struct MapTypes {
  static constexpr int inputs = input_count;
  static constexpr bool writes = true;
  /// Whether the panic check looks at x, because the result can't show a NaN or Inf.
  static constexpr bool checks_input = false;
  using In = Input;
  using Third = ThirdInput;
  using Out = Output;
};

/// An input that the map doesn't have shrinks to one element.
template <class Op, int size>
struct Inputs {
  Values<typename Op::In, size> x;
  Values<typename Op::In, (Op::inputs > 1 ? size : 1)> y;
  Values<typename Op::Third, (Op::inputs > 2 ? size : 1)> w;
};

template <class T>
using Widened = std::conditional_t<Half<T>, float, T>;

/// Returns the element, widened if it has 16 bits. A number that 16 bits can't hold comes from its f32.
template <class T>
__forceinline__ auto input_value(const MapArguments& arguments, int slot, T element) {
  if constexpr (Half<T>) {
    const Operand& operand = arguments.operands[slot];
    return arguments.has_wide_numbers && operand.data == nullptr ? from_bits<float>(operand.number_bits)
                                                                 : widen(element);
  } else {
    return element;
  }
}

/// A mask or a `bool` result is a byte.
template <class F, class In>
using ThirdOf = std::conditional_t<F::has(formulas::third_is_mask), std::uint8_t,
                                   std::conditional_t<F::has(formulas::third_is_wide), Widened<In>, In>>;

template <class F, class In, class Out>
struct Apply : MapTypes<F::inputs, In, Out, ThirdOf<F, In>> {
  template <class Loaded, int size>
  static __forceinline__ void apply(const MapArguments& arguments, const Loaded& in, Values<Out, size>& z) {
    using V = decltype(computable(In()));
    const auto parameter = [&](int place) {
      return computable(from_bits<Widened<In>>(arguments.parameters[place]));
    };
    const V parameters[]{parameter(0), parameter(1), parameter(2)};
#pragma unroll
    for (int i = 0; i < size; ++i) {
      const V x = computable(input_value(arguments, 0, in.x.values[i]));
      if constexpr (F::inputs == 1) {
        z.values[i] = stored<Out>(formulas::evaluate<F>(parameters, x));
      } else {
        const V y = computable(input_value(arguments, 1, in.y.values[i]));
        if constexpr (F::inputs == 2) {
          z.values[i] = stored<Out>(formulas::evaluate<F>(parameters, x, y));
        } else {
          const V w = computable(convert<Widened<In>>(input_value(arguments, 2, in.w.values[i])));
          z.values[i] = stored<Out>(formulas::evaluate<F>(parameters, x, y, w));
        }
      }
    }
  }
};

/// Calls `visit` with the formula at index `wanted` of the list.
template <class... Formulas, class Visitor>
__forceinline__ void visit_formula(formulas::FormulaList<Formulas...> /*list*/, int wanted, Visitor visit) {
  int place = 0;
  static_cast<void>(((place++ == wanted && (visit(Formulas()), true)) || ...));
}

/// Applies any formula of the family that isn't hot and has these types. Every thread takes the same branch,
/// once, and one compile serves them all.
template <class Family, int inputs, class In, class Out, class Third>
struct ApplyAny : MapTypes<inputs, In, Out, Third> {
  template <class F>
  static constexpr bool has() {
    constexpr formulas::Traits kind = ComplexElement<In> ? formulas::complexes
                                      : is_float<In>     ? formulas::floats
                                                         : formulas::integers;
    const bool gives_out = F::has(formulas::gives_mask) ? std::is_same_v<Out, bool>
                           : F::has(formulas::gives_part) && ComplexElement<In>
                               ? std::is_floating_point_v<Out>
                               : std::is_same_v<Out, In>;
    return !F::has(formulas::hot) && F::inputs == inputs && F::has(kind) && gives_out &&
           std::is_same_v<ThirdOf<F, In>, Third>;
  }

  template <class Loaded, int size>
  static __forceinline__ void apply(const MapArguments& arguments, const Loaded& in, Values<Out, size>& z) {
    visit_formula(Family(), arguments.formula, [&]<class F>(F /*formula*/) {
      if constexpr (has<F>()) Apply<F, In, Out>::apply(arguments, in, z);
    });
  }
};

template <class From, class To>
struct Convert : MapTypes<1, From, To> {
  static constexpr bool checks_input = is_float<From> && !is_float<To> && !std::is_same_v<To, bool>;

  template <class Loaded, int size>
  static __forceinline__ void apply(const MapArguments& /*arguments*/, const Loaded& in,
                                    Values<To, size>& z) {
#pragma unroll
    for (int i = 0; i < size; ++i) z.values[i] = convert<To>(in.x.values[i]);
  }
};

/// Bit i is set if value i meets the condition.
template <class T, int count>
__forceinline__ unsigned matches(const T (&values)[count], const IntervalSet& condition) {
  using Computed = decltype(computable(T()));
  unsigned inside = 0;
  for_each(condition.intervals, [&](const Interval& interval) {
    const auto low = from_bits<Computed>(interval.low_bits);
    const auto high = from_bits<Computed>(interval.high_bits);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const Computed value = computable(values[i]);
      if (low <= value && value <= high) inside |= 1U << i;
    }
  });
  return condition.inverted ? ~inside : inside;
}

template <class T>
struct Match : MapTypes<1, T, bool> {
  template <class Loaded, int size>
  static __forceinline__ void apply(const MapArguments& arguments, const Loaded& in, Values<bool, size>& z) {
    const unsigned met = matches(in.x.values, arguments.condition);
#pragma unroll
    for (int i = 0; i < size; ++i) z.values[i] = ((met >> i) & 1U) != 0;
  }
};

/// Checks z without writing it. An input that isn't given is the number zero.
template <class T>
struct Inspect : MapTypes<3, T, T> {
  static constexpr bool writes = false;
};

template <class Op, class AnyRun, class Checked>
__noinline__ void classify_non_finite(const MapArguments& arguments, Inputs<Op, AnyRun::size> in,
                                      Values<Checked, AnyRun::size> z, AnyRun run,
                                      std::int64_t index_stride) {
  const Checker& checker = arguments.checker;
#pragma unroll 1
  for (int i = 0; i < run.count; ++i) {
    if (is_finite(z.values[i])) continue;
    const double x = checker.overflowed[0] ? 0 : value_for_check(input_value(arguments, 0, in.x.values[i]));
    const double y = checker.overflowed[1] || Op::inputs < 2
                         ? 0
                         : value_for_check(input_value(arguments, 1, in.y.values[i]));
    const double w = checker.overflowed[2] || Op::inputs < 3
                         ? 0
                         : value_for_check(input_value(arguments, 2, in.w.values[i]));
    const std::int64_t index =
        arguments.first_index + run.offsets[index_slot] + run.position(i) * index_stride;
    report(checker, {index,
                     non_finites_of(z.values[i]),
                     {non_finites_of(x), non_finites_of(y), non_finites_of(w)},
                     x,
                     y});
  }
}

/// Computes a run's results and stores them. The strides are those of z and of the index.
template <class Op, class AnyRun>
__forceinline__ void compute(const MapArguments& arguments, const Inputs<Op, AnyRun::size>& in,
                             const AnyRun& run, std::int64_t z_stride, std::int64_t index_stride) {
  Values<typename Op::Out, AnyRun::size> z{};
  if constexpr (Op::writes) {
    Op::apply(arguments, in, z);
    store(z, arguments.operands[result_slot], z_stride, run);
  } else {
    z = load<typename Op::Out>(arguments.operands[result_slot], run.offsets[result_slot], z_stride, run);
  }
  // The operands are still in registers, even if z has overwritten them in memory.
  const auto check = [&](const auto& checked) {
    bool finite = true;
#pragma unroll
    for (int i = 0; i < AnyRun::size; ++i) finite &= is_finite(checked.values[i]);
    if (!finite && arguments.checker.evidence != nullptr)
      classify_non_finite<Op>(arguments, in, checked, run, index_stride);
  };
  if constexpr (is_float<typename Op::Out>) check(z);
  if constexpr (Op::checks_input) check(in.x);
}
