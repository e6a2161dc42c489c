#pragma once

// Every op runs through `dispatch`. An op gives it a call and a body, and knows nothing of sharded arrays, of
// tracing for `fuse`, or of how it is observed.

#include <type_traits>
#include <vector>

#include "array/shard.hpp"
#include "executioner/execution.hpp"
#include "executioner/fusion/tracer.hpp"
#include "executioner/short_call.hpp"
#include "executioner/steps.hpp"

namespace opx {

class Dispatcher {
 public:
  template <class Body>
  [[gnu::always_inline]] static Array dispatch(const Call& call, const Array& out, OptionsRef options,
                                               const Body& body) {
    constexpr bool gives_step = !std::is_void_v<std::invoke_result_t<Body, Execution&>>;
    if (!gives_step && active_tracer != nullptr) [[unlikely]]
      Tracer::refuse(Call(call));
    if (has_shards.load(std::memory_order_relaxed) && goes_across_ranks(call, out, options)) [[unlikely]]
      return run_across_ranks(call, out, options);
    Execution execution(call, out, options);
    if constexpr (gives_step) {
      auto step = body(execution);
      if (active_tracer != nullptr) [[unlikely]]
        return trace(execution, step);
      run(execution, step);
    } else {
      body(execution);
    }
    return execution.finish();
  }

  template <class Work, class General>
  [[gnu::always_inline]] static Array dispatch(const Call& call, const Array& out,
                                               const ShortPath<Work>& short_path, const General& general) {
    if (ShortCall short_call; short_call.begin(call, out)) [[likely]] {
      const DefaultFloatMode float_mode;
      if (short_path.work(short_call)) [[likely]]
        return short_call.finish(call);
    }
    // These get a copy, so that the short path needn't keep the call in memory.
    const Call copy = copy_by_fields(call);
    if (active_tracer != nullptr) [[unlikely]] {
      if (Array placeholder = active_tracer->try_repeating(copy, out); placeholder.has_value())
        return placeholder;
    }
    return general(copy);
  }

 private:
  friend struct ResultPlaces;

  // The call is passed by value, so that the usual path needn't keep it in memory.
  static bool goes_across_ranks(Call call, const Array& out, OptionsRef options);
  [[gnu::cold]] static Array run_across_ranks(Call call, const Array& out, OptionsRef options);

  /// The step is passed by value, so that the usual path needn't keep it in memory.
  template <std::size_t inputs>
  [[gnu::noinline]] static Array trace(const Execution& execution, MapStep<inputs> step) {
    return active_tracer->note_map(execution.observation(), step.mapping, execution.dtype(), step.dtype);
  }
  static Array trace(const Execution& execution, const ReduceStep& step);

  template <std::size_t inputs>
  [[gnu::always_inline]] static void run(Execution& execution, const MapStep<inputs>& step) {
    const Op& op = *execution.call().op;
    const Input x = execution.call().inputs[0];
    const Input y = execution.call().inputs[1];
    const Dims* const shape = inputs > 2 ? nullptr : &layout_of(*(x.array != nullptr ? x : y).array).shape;
    const bool one_shape = shape != nullptr && (y.array == nullptr || layout_of(*y.array).shape == *shape);
    const Array& result =
        one_shape ? execution.prepare(step.dtype, *shape) : prepare_broadcast(execution, step.dtype);
    if (op.refuses != Refuses::nothing) check_integer_y(execution, result);
    if (inputs == 1 && op.of_integers && !dtypes::inexact.has(execution.dtype())) [[unlikely]] {
      fill_with_answer_for_integers(execution, result);
    } else if (inputs == 3 && op.has_own_dtype(0)) {
      execution.map(step.mapping, {execution.source(1), execution.source(2), execution.source(0)});
    } else {
      execution.map<inputs>(step.mapping);
    }
  }
  static void run(Execution& execution, ReduceStep& step);

  [[gnu::noinline]] static const Array& prepare_broadcast(Execution& execution, DType dtype);
  [[gnu::noinline]] static void check_integer_y(Execution& execution, const Array& result);
  [[gnu::noinline]] static void fill_with_answer_for_integers(Execution& execution, const Array& result);
};

/// Runs an op and returns its result. `out` may be a handle to nothing. `body(execution)` checks what is
/// particular to the op, and then returns a step of steps.hpp or prepares and writes the result itself.
template <class Body>
[[gnu::always_inline]] inline Array dispatch(const Call& call, const Array& out, OptionsRef options,
                                             const Body& body) {
  return Dispatcher::dispatch(call, out, options, body);
}

/// Runs an op that has a short path. If that isn't taken or gives up, `general(call)` calls the function
/// above.
template <class Work, class General>
[[gnu::always_inline]] inline Array dispatch(const Call& call, const Array& out,
                                             const ShortPath<Work>& short_path, const General& general) {
  return Dispatcher::dispatch(call, out, short_path, general);
}

/// Returns the struct's `out`, or a handle to nothing if it has none.
template <HasFields Options>
decltype(auto) out_of(const Options& options) {
  if constexpr (HasOut<Options>) {
    return (options.out);
  } else {
    return Array();
  }
}

template <HasFields Options, class Body>
Array dispatch(const Call& call, const Options& options, const Body& body) {
  return dispatch(call, out_of(options), OptionsRef(options), body);
}

template <class Body>
Array dispatch(const Call& call, const Body& body) {
  return dispatch(call, Array(), OptionsRef(), body);
}

}  // namespace opx
