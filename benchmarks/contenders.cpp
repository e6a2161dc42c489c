#include "contenders.hpp"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <limits>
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

/// A pointer that can write would change what the panic modes know of the array.
std::span<const std::byte> readable_bytes(const opx::Array& array) {
  if (array.dtype() == opx::DType::f32)
    return std::as_bytes(std::span(array.data<const float>(), array.size()));
  return std::as_bytes(std::span(array.data<const opx::BFloat16>(), array.size()));
}

/// Each way has three tries, in turns.
Contender fastest_of(const std::vector<Contender>& ways) {
  std::vector<double> best(ways.size(), std::numeric_limits<double>::infinity());
  for (std::size_t turn = 0; turn < 3 * ways.size(); ++turn) {
    const std::size_t i = turn % ways.size();
    best[i] = std::min(best[i], ways[i].time(1));
  }
  return ways[std::min_element(best.begin(), best.end()) - best.begin()];
}

/// `move` takes a way to read.
template <class Move>
Contender with_fastest_read(const Move& move) {
  std::vector<Contender> ways;
  for (const ReadBytes read : ways_to_read())
    ways.push_back({"limit", [=](std::int64_t calls) { return time_calls(calls, [&] { move(read); }); }});
  return fastest_of(ways);
}

}  // namespace

Contender opx_contender(const Problem& problem, opx::Mode mode, int threads) {
  const auto with = [&](opx::Array (*call)(const Operands&)) -> Contender {
    return {.name = mode == opx::Mode::disabled ? "opx" : "opx " + opx::to_string(mode),
            .time =
                [=](std::int64_t calls) {
                  opx::set_threads(threads);
                  const opx::ModeScope scope(mode);
                  return time_calls(calls, [&] { call(problem); });
                },
            .result =
                [=] {
                  opx::set_threads(threads);
                  const opx::ModeScope scope(mode);
                  return call(problem);
                }};
  };
  const Job& job = *problem.job;
  return job.also_in_opx == nullptr ? with(job.in_opx)
                                    : fastest_of({with(job.in_opx), with(job.also_in_opx)});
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
              },
          .is_peer = true};
}

Contender peer_contender(const Problem& problem, const Peer& peer) {
  peer.load(*problem.job);
  return {.name = peer.name,
          .time = [&peer](std::int64_t calls) { return peer.time(calls); },
          .result = [&peer] { return peer.result(); },
          .is_peer = true,
          .is_stopped = true};
}

Contender machine_limit(const Problem& problem, int threads) {
  const auto multiply = [problem, threads](std::int64_t calls) {
    opx::set_threads(threads);
    return problem.job->share_of_gemm *
           time_calls(calls, [&] { opx::linalg::gemm(problem.x, problem.x, {.out = problem.out}); });
  };
  if (problem.job->share_of_gemm > 0) return {"limit", multiply};
  return with_fastest_read([problem, threads, x = bytes_of(problem.x), y = bytes_of(problem.y),
                            out = bytes_of(problem.out)](ReadBytes read) {
    const std::size_t written = out.size() / 64 * 64;
    copy_bytes(x.first(written), out.data(), threads);
    read(x.subspan(written), threads);
    read(y, threads);
  });
}

Contender reading_limit(const std::vector<opx::Array>& arrays, int threads) {
  std::vector<std::span<const std::byte>> spans(arrays.size());
  std::transform(arrays.begin(), arrays.end(), spans.begin(), readable_bytes);
  return with_fastest_read([arrays, spans, threads](ReadBytes read) {
    for (const std::span bytes : spans) read(bytes, threads);
  });
}

Contender gemm_limit(double flops, int threads) {
  constexpr std::int64_t n = 1152;
  const opx::Array x = opx::ones({n, n}, {.dtype = opx::DType::f32});
  const opx::Array out = x.copy();
  return {.name = "limit", .time = [=](std::int64_t calls) {
            opx::set_threads(threads);
            // One gemm stands for any number of calls.
            return time_calls(1, [&] { opx::linalg::gemm(x, x, {.out = out}); }) *
                   static_cast<double>(calls) * flops / (2.0 * n * n * n);
          }};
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
