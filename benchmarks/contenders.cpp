#include "contenders.hpp"

#include <chrono>
#include <stdexcept>

#include <opx/elementwise.hpp>
#include <opx/reduce.hpp>

#include "eigen_kernels.hpp"

namespace bench {
namespace {

// A template, so that the loop holds the call and nothing else.
template <class Call>
double time_calls(std::int64_t calls, const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < calls; ++i) call();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

double time_opx(const Problem& problem, std::int64_t calls) {
  const opx::Array& x = problem.x;
  const opx::Array& y = problem.y;
  const opx::Array& out = problem.out;
  const opx::Array y_transposed = y.transpose();
  switch (problem.op) {
    case Op::add: return time_calls(calls, [&] { opx::add(x, y, {.out = out}); });
    case Op::exp: return time_calls(calls, [&] { opx::exp(x, {.out = out}); });
    case Op::sum: return time_calls(calls, [&] { opx::sum(x, {.out = out}); });
    case Op::var: return time_calls(calls, [&] { opx::var(x, {.out = out}); });
    case Op::sum_axis0: return time_calls(calls, [&] { opx::sum(x, {.axes = {0}, .out = out}); });
    case Op::add_transposed: return time_calls(calls, [&] { opx::add(x, y_transposed, {.out = out}); });
    case Op::argmax_axis0: return time_calls(calls, [&] { opx::argmax(x, {.axes = {0}, .out = out}); });
  }
  throw std::invalid_argument("no such op");
}

double time_eigen(const Problem& problem, std::int64_t calls) {
  const float* x = problem.x.data<float>();
  const float* y = problem.y.data<float>();
  const std::int64_t extent = problem.x.shape()[0];
  if (problem.op == Op::argmax_axis0) {
    auto* indices = problem.out.data<std::int64_t>();
    return time_calls(calls, [&] { eigen::argmax_axis0(x, indices, extent); });
  }
  auto* out = problem.out.data<float>();
  switch (problem.op) {
    case Op::add: return time_calls(calls, [&] { eigen::add(x, y, out, extent); });
    case Op::exp: return time_calls(calls, [&] { eigen::exp(x, out, extent); });
    case Op::sum: return time_calls(calls, [&] { eigen::sum(x, out, extent); });
    case Op::var: return time_calls(calls, [&] { eigen::var(x, out, extent); });
    case Op::add_transposed: return time_calls(calls, [&] { eigen::add_transposed(x, y, out, extent); });
    default: throw std::invalid_argument("eigen_kernels.cpp has no " + to_string(problem.op));
  }
}

}  // namespace

Contender opx_contender(const Problem& problem, opx::Mode mode) {
  return {.name = mode == opx::Mode::disabled ? "opx" : "opx " + opx::to_string(mode),
          .time = [problem, mode](std::int64_t calls) {
            const opx::ModeScope scope(mode);
            return time_opx(problem, calls);
          }};
}

Contender eigen_contender(const Problem& problem) {
  return {.name = "Eigen", .time = [problem](std::int64_t calls) { return time_eigen(problem, calls); }};
}

Contender numpy_contender(const Problem& problem, NumpyWorker& worker) {
  worker.load(problem);
  return {.name = "NumPy",
          .time = [&worker](std::int64_t calls) { return worker.time(calls); },
          .fetch_result = [&worker, out = problem.out] { worker.fetch_result(out); }};
}

}  // namespace bench
