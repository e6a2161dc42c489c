// Prints how many times as long the examples take in f32 under the mode `shadow`.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>

#include "examples/decoder.hpp"
#include "examples/encoder.hpp"
#include "examples/kalman.hpp"

namespace {

using opx::Array, opx::Mode;

double milliseconds_of(const std::function<void()>& work, Mode mode) {
  const opx::ModeScope scope(mode);
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// The two modes take turns, and the figures are medians.
void compare(const std::string& name, const std::function<void()>& work) {
  constexpr std::size_t rounds = 9;
  std::vector<double> times;
  std::vector<double> ratios;
  for (std::size_t round = 0; round < rounds; ++round) {
    times.push_back(milliseconds_of(work, Mode::disabled));
    ratios.push_back(milliseconds_of(work, Mode::shadow) / times.back());
  }
  std::ranges::sort(times);
  std::ranges::sort(ratios);
  std::printf("%-32s %8.2f ms %6.1f times\n", name.c_str(), times[rounds / 2], ratios[rounds / 2]);
}

Array token_ids(const opx::Dims& shape) { return opx::randint(shape, {.low = 1000, .high = 20000}); }

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: opx_shadow_cost ENCODER_FOLDER DECODER_FOLDER");
  const example::Encoder encoder{opx::load_all(std::filesystem::path(argv[1]) / "model.safetensors")};
  compare("encoder, 1 x 16 tokens", [&] { encoder.forward(token_ids({1, 16})); });
  compare("encoder, 4 x 12 tokens", [&] { encoder.forward(token_ids({4, 12})); });
  compare("encoder, 2 x 128 tokens", [&] { encoder.forward(token_ids({2, 128})); });

  const opx::NamedArrays weights = opx::load_all(std::filesystem::path(argv[2]) / "model.safetensors");
  compare("decoder, 8 tokens and 8 more", [&] {
    example::Decoder decoder{.weights = weights, .capacity = 16};
    Array next = token_ids({8});
    for (int step = 0; step < 8; ++step) next = opx::argmax(decoder.forward(next), {.keep_dims = true});
  });

  const example::Motion motion;
  const Array noise = opx::uniform({1000, 1, 1}, {.low = 0.5, .high = 2});
  const Array measurements = opx::normal({100, 1000, 3, 1});
  compare("Kalman filter, 1,000 targets", [&] { kalman_filter(motion, measurements, noise); });
  compare("Kalman filter, one target", [&] {
    for (int target = 0; target < 20; ++target)
      kalman_filter(motion, measurements.select(1, target), noise[target]);
  });

  for (const int power : {4, 12, 16, 20}) {
    const Array x = opx::normal({1 << power});
    compare("five ops on 2^" + std::to_string(power) + " elements", [&] {
      for (int i = 0; i < 1 << (21 - std::max(power, 9)); ++i) opx::sum(opx::exp(x * x / -2) - x);
    });
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
