#include "contenders.hpp"

#include <chrono>
#include <iostream>
#include <list>
#include <memory>
#include <span>

#include <opx/creation.hpp>
#include <opx/linalg.hpp>

#include "limits.hpp"

namespace bench {
namespace {

// This is a template, so that the loop holds the call and nothing else.
template <class Call>
double time_calls(std::int64_t calls, const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < calls; ++i) call();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

template <class T>
std::span<std::byte> bytes_as(const opx::Array& array) {
  return std::as_writable_bytes(std::span(array.data<T>(), array.size()));
}

std::span<std::byte> bytes_of(const opx::Array& array) {
  if (!array.has_value()) return {};
  switch (array.dtype()) {
    case opx::DType::f16: return bytes_as<opx::Float16>(array);
    case opx::DType::f64: return bytes_as<double>(array);
    case opx::DType::i64: return bytes_as<std::int64_t>(array);
    default: return bytes_as<float>(array);
  }
}

}  // namespace

Contender opx_contender(const Problem& problem, opx::Mode mode, int threads) {
  return {.name = mode == opx::Mode::disabled ? "opx" : "opx " + opx::to_string(mode),
          .time =
              [problem, mode, threads](std::int64_t calls) {
                opx::set_threads(threads);
                const opx::ModeScope scope(mode);
                return time_calls(calls, [&, call = problem.job->in_opx] { call(problem); });
              },
          .result =
              [problem, mode, threads] {
                opx::set_threads(threads);
                const opx::ModeScope scope(mode);
                return problem.job->in_opx(problem);
              }};
}

Contender eigen_contender(const Problem& problem, int threads) {
  eigen::set_threads(threads);
  const std::int64_t rows = problem.x.shape()[0];
  const eigen::Operands timed{.x = bytes_of(problem.x).data(),
                              .y = bytes_of(problem.y).data(),
                              .out = bytes_of(problem.out).data(),
                              .rows = rows,
                              .columns = problem.x.size() / rows,
                              .y_rows = problem.y.has_value() ? problem.y.shape()[0] : 0,
                              .keeps = false};
  eigen::Operands kept = timed;
  kept.keeps = true;
  const eigen::Kernel kernel = problem.job->in_eigen;
  return {.name = "Eigen",
          .time = [kernel, timed](std::int64_t calls) { return time_calls(calls, [&] { kernel(timed); }); },
          .result =
              [kernel, kept, out = problem.out] {
                kernel(kept);
                return out;
              }};
}

Contender peer_contender(const Problem& problem, const Peer& peer) {
  peer.load(problem);
  return {.name = peer.name,
          .time = [&peer](std::int64_t calls) { return peer.time(calls); },
          .result = [&peer] { return peer.result(); }};
}

Contender machine_limit(const Problem& problem, int threads) {
  const auto multiply = [problem, threads](std::int64_t calls) {
    opx::set_threads(threads);
    return problem.job->share_of_gemm *
           time_calls(calls, [&] { opx::linalg::gemm(problem.x, problem.x, {.out = problem.out}); });
  };
  const auto move = [problem, threads](std::int64_t calls) {
    const std::span x = bytes_of(problem.x);
    const std::span y = bytes_of(problem.y);
    const std::span out = bytes_of(problem.out);
    const std::size_t written = out.size() / 64 * 64;
    return time_calls(calls, [&] {
      copy_bytes(x.first(written), out.data(), threads);
      read_bytes(x.subspan(written), threads);
      read_bytes(y, threads);
    });
  };
  if (problem.job->share_of_gemm > 0) return {"limit", multiply};
  return {"limit", move};
}

Contender separate_processes(const Problem& problem, int count) {
  const auto children = std::make_shared<std::list<Child>>();
  for (int i = 0; i < count; ++i) {
    children->emplace_back([&problem] {
      const Contender alone = opx_contender(problem, opx::Mode::disabled);
      for (std::int64_t calls = 0; std::cin >> calls;) std::cout << alone.time(calls) << '\n' << std::flush;
    });
  }
  return {"processes", [children, count](std::int64_t calls) {
            for (const Child& child : *children) child.send(std::to_string(calls));
            double total = 0;
            for (const Child& child : *children) total += std::stod(child.receive());
            return total / count / count;
          }};
}

}  // namespace bench
