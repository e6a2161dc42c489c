// contenders.py runs opx through these C functions. Each returns null, or an error's message.

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <opx/opx.hpp>

#include "examples/encoder.hpp"

namespace {

using opx::Array;
using opx::DType;
using opx::Mode;

/// Queues `calls` calls, and gives the last one's result.
using Loop = std::function<Array(std::int64_t calls)>;

// This is a template, so that the loop holds the call and nothing else.
template <class Call>
Loop loop(const Array& out, const Call& call) {
  return [out, call](std::int64_t calls) {
    for (std::int64_t i = 1; i < calls; ++i) call(out);
    return call(out);
  };
}

/// problems.py has the same names, followed by the dtype if that has 16 bits.
Loop loop_for(std::string_view name, const Array& x, const Array& y, void* result) {
  const Array matrix = opx::cuda::wrap(result, x.dtype(), x.shape());
  const Array vector = opx::cuda::wrap(result, x.dtype(), {x.shape()[0]});
  const Array number = opx::cuda::wrap(result, x.dtype(), opx::Dims{});
  const Array integer = opx::cuda::wrap(result, DType::i64, opx::Dims{});
  const auto add_to_x = [&](const auto& other) {
    return loop(matrix, [x, other](const Array& out) { return opx::add(x, other, {.out = out}); });
  };
  const auto sum_over = [&](const opx::Axes& axes, const Array& total) {
    return loop(total, [x, axes](const Array& out) { return opx::sum(x, {.axes = axes, .out = out}); });
  };
  const auto factor = [](const Array& out) { return opx::linalg::potrf(out, {.out = out}); };

  if (name == "add" || name == "small_add") return add_to_x(y);
  if (name == "add_number") return add_to_x(2.0);
  if (name == "add_row") return add_to_x(y.tad(0, {1}));
  if (name == "add_transposed") return add_to_x(y.transpose());
  if (name == "exp") return loop(matrix, [x](const Array& out) { return opx::exp(x, {.out = out}); });
  if (name == "tanh") return loop(matrix, [x](const Array& out) { return opx::tanh(x, {.out = out}); });
  if (name == "sum") return sum_over(opx::Axes(), number);
  if (name == "sum_axis0") return sum_over({0}, vector);
  if (name == "sum_axis1") return sum_over({1}, vector);
  if (name == "max") return loop(number, [x](const Array& out) { return opx::max(x, {.out = out}); });
  if (name == "var") return loop(number, [x](const Array& out) { return opx::var(x, {.out = out}); });
  if (name == "argmax") return loop(integer, [x](const Array& out) { return opx::argmax(x, {.out = out}); });
  if (name == "count")
    return loop(integer,
                [x](const Array& out) { return opx::count(x, opx::cond::greater(0), {.out = out}); });
  if (name == "fused_chain") {
    const auto chain = opx::fuse([](const Array& a, const Array& b) { return opx::tanh(a * b + 1); });
    return loop(matrix, [chain, x, y](const Array& out) { return chain(x, y, {.out = out}); });
  }
  if (name == "fused_sum") {
    const auto total =
        opx::fuse([](const Array& a, const Array& b) { return opx::sum(opx::square(a - b), {.axes = {1}}); });
    return loop(vector, [total, x, y](const Array& out) { return total(x, y, {.out = out}); });
  }
  if (name == "softmax")
    return loop(matrix, [x](const Array& out) { return opx::softmax(x, {.axes = {1}, .out = out}); });
  if (name == "layer_norm") {
    return loop(matrix, [x, gain = y[0], bias = y[1]](const Array& out) {
      return opx::layer_norm(x, {.gain = gain, .bias = bias, .out = out});
    });
  }
  if (name == "small_add_new") return loop(matrix, [x, y](const Array&) { return x + y; });
  if (name == "syrk")
    return loop(matrix, [x](const Array& out) { return opx::linalg::syrk(x, {.out = out}); });
  if (name == "potrf_c") return loop(matrix, factor);
  if (name == "potrf_f") return loop(matrix.transpose(), factor);
  throw std::invalid_argument("opx_calls.cpp has no " + std::string(name));
}

Mode mode_named(std::string_view name) {
  if (name == "any_panic") return Mode::any_panic;
  if (name == "all,any_panic") return Mode::all | Mode::any_panic;
  return name == "all" ? Mode::all : Mode::disabled;
}

DType dtype_named(std::string_view name) {
  if (name == "f16") return DType::f16;
  return name == "bf16" ? DType::bf16 : DType::f32;
}

struct State {
  Loop loop;
  Array result;
  /// Where the result is to be copied, if the op makes a new array.
  Array destination;
  /// The weights for the next encoder.
  opx::NamedArrays weights;
  std::string text;
};

/// The state is never destroyed, since it holds device memory that Python owns.
State& state = *new State;

template <class Work>
const char* error_of(const Work& work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return (state.text = error.what()).c_str();
  }
}

}  // namespace

extern "C" {

/// The description lasts until the next call.
const char* opx_bench_start(const char** description, opx::cuda::Stream* stream) {
  return error_of([&] {
    if (const auto problem = opx::cuda::problem()) throw std::runtime_error(*problem);
    opx::cuda::set_sync(false);
    opx::cuda::set_tf32(false);
    *stream = opx::cuda::stream();
    *description = (state.text = "opx " OPX_VERSION " on " + opx::cuda::description()).c_str();
  });
}

/// `x` and `y` are square matrices in C order.
const char* opx_bench_load(const char* problem, const char* dtype, std::int64_t side, const void* x,
                           const void* y, void* out) {
  return error_of([&] {
    const opx::Dims shape{side, side};
    const DType type = dtype_named(dtype);
    state.loop = loop_for(problem, opx::cuda::wrap(x, type, shape), opx::cuda::wrap(y, type, shape), out);
    const bool makes_array = std::string_view(problem).ends_with("_new");
    state.destination = makes_array ? opx::cuda::wrap(out, type, shape) : Array();
  });
}

const char* opx_bench_add_weight(const char* name, const float* weight, const std::int64_t* shape,
                                 std::int64_t rank) {
  return error_of([&] {
    state.weights.push_back({name, opx::cuda::wrap(weight, std::vector(shape, shape + rank))});
  });
}

/// Takes the weights that were added since the last encoder.
const char* opx_bench_load_encoder(std::int64_t batch, std::int64_t tokens, std::int64_t width,
                                   const std::int64_t* ids, float* out) {
  return error_of([&] {
    const example::Encoder encoder{std::exchange(state.weights, {})};
    const Array x = opx::cuda::wrap(ids, {batch, tokens});
    state.destination = opx::cuda::wrap(out, {batch, tokens, width});
    state.loop = loop(state.destination, [encoder, x](const Array&) { return encoder.forward(x); });
  });
}

const char* opx_bench_queue(const char* mode, std::int64_t calls) {
  return error_of([&] {
    const opx::ModeScope scope(mode_named(mode));
    state.result = state.loop(calls);
  });
}

/// Waits, and leaves the last result in `out`.
const char* opx_bench_finish() {
  return error_of([] {
    if (state.destination.has_value()) state.destination.assign(state.result);
    opx::synchronize();
  });
}
}
