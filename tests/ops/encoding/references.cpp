// These references compute ND4J's gradient encodings element by element.

#include <bit>

#include "support/sweep/sweep.hpp"

namespace opx::test::gradients {
namespace {

struct Encoded {
  std::vector<std::int32_t> words;
  std::vector<Real> carried;
  std::int64_t count = 0;
};

Encoded encode(const Tensor& x, float threshold, bool as_bitmap, std::int64_t fewest = 1) {
  const Real step = floats.has(x.dtype) ? round_to(x.dtype, threshold) : 1;
  const auto size = static_cast<std::int32_t>(x.values.size());
  Encoded encoded{{size, size, std::bit_cast<std::int32_t>(threshold), as_bitmap ? 1 : 0},
                  std::vector<Real>(size)};
  if (as_bitmap) encoded.words.resize(size / 16 + 5);
  std::int32_t position = 0;
  for (std::size_t place = 0; place < x.values.size(); ++place) {
    const Real value = x.values[place].real();
    Real& carried = encoded.carried[place];
    if (value >= step || value <= -step) carried = std::copysign(step, value);
    if (as_bitmap && carried == 0 && value <= -step / 2) carried = -step / 2;
    const unsigned bits = (std::abs(carried) == step ? 1U : 0U) | (carried < 0 ? 1U << 16U : 0U);
    if (as_bitmap) encoded.words[4 + position / 16] |= static_cast<std::int32_t>(bits << (position % 16));
    ++position;
    if (!as_bitmap && carried != 0) encoded.words.push_back(carried < 0 ? -position : position);
    encoded.count += carried != 0 ? 1 : 0;
  }
  if (as_bitmap) return encoded;
  if (encoded.count < fewest) encoded = {{0, size, encoded.words[2], 0}, std::vector<Real>(size)};
  encoded.words[0] = static_cast<std::int32_t>(encoded.count);
  return encoded;
}

Tensor message_of(const Encoded& encoded) {
  return {DType::i32, {std::ssize(encoded.words)}, {encoded.words.begin(), encoded.words.end()}};
}

Tensor moved(Tensor x, const Encoded& encoded, Real sign) {
  for (std::size_t i = 0; i < x.values.size(); ++i) x.values[i] += sign * encoded.carried[i];
  return x;
}

void check_encoder(Trial& trial) {
  for (const float threshold : {3.3F, 7.7F}) {
    Tensor x = trial.draw({trial.extent(3), 37});
    if (floats.has(x.dtype) && !x.values.empty()) {
      const Real step = round_to(x.dtype, threshold);
      std::ranges::copy(std::vector<Real>{not_a_number, step, -step / 2, -0.0L, -infinity},
                        x.values.begin() + 13);
    }
    const bool is_dense = encode(x, threshold, false).count > std::ssize(x.values) / 16 + 1;
    const Encoded wanted =
        encode(x, threshold, trial.op == "encode_bitmap" || (trial.op == "encode_gradient" && is_dense),
               trial.op == "encode_threshold" ? 2 : 1);
    const Array residual = trial.place_out(x);
    const std::vector<Array> results = trial.run({residual}, {{"threshold", threshold}});
    trial.expect(results.at(0), message_of(wanted));
    trial.expect(results.at(1), {DType::i64, {}, {static_cast<Real>(wanted.count)}});
    trial.expect(residual, moved(x, wanted, -1));
  }
}

void check_decoder(Trial& trial) {
  for (const bool as_bitmap : {false, true}) {
    const Shape shape{trial.extent(3), 37};
    const Encoded encoded = encode(trial.draw(shape), 3.3F, as_bitmap);
    const Tensor before = trial.draw(shape);
    const Array target = trial.place_out(before);
    trial.run({trial.place(message_of(encoded)), target});
    trial.expect(target, moved(before, encoded, 1));
  }
}

const References gradient_references({{"encode_threshold", floats, check_encoder},
                                      {"encode_bitmap", floats, check_encoder},
                                      {"encode_gradient", floats, check_encoder},
                                      {"decode_gradient", floats, check_decoder}});

}  // namespace
}  // namespace opx::test::gradients
