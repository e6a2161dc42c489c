#include "programs.hpp"

#include <array>
#include <map>

#include "../examples/kalman.hpp"
#include "models.hpp"
#include "plain_models.hpp"

namespace bench {
namespace {

using example::Decoder;
using example::Encoder;
using opx::Array;
using opx::DType;

constexpr std::int64_t encoder_width = 384;
/// The decoder's cache holds this many tokens when it takes the one that is timed.
constexpr std::int64_t context = 64;

Array token_ids(const opx::Dims& shape) {
  return opx::randint(shape,
                      {.low = 1000, .high = 30'000, .generator = opx::Generator(1), .dtype = DType::i64});
}

const Encoder& encoder() {
  static const Encoder model{opx::load_all(model_folder("encoder") / "model.safetensors")};
  return model;
}

/// Sentences of 128 tokens come as a batch of 8, in which each has 4 more of padding than the last.
Operands sentences(std::int64_t tokens) {
  const std::int64_t batch = tokens == 128 ? 8 : 1;
  const Array ids = token_ids({batch, tokens});
  for (std::int64_t i = 1; i < batch; ++i) ids[i].slice(0, {.start = -4 * i}).assign(Encoder::padding);
  return {ids, {}, opx::zeros({batch, tokens, encoder_width})};
}

/// x has the prompt and one more token, and y the bits of a weight.
Operands prompt(std::int64_t bits) {
  return {token_ids({context + 1}), opx::array<std::int64_t>({bits}, {1}), opx::zeros({Decoder::vocabulary})};
}

/// Returns the decoder with the prompt in its cache.
Decoder& prompted(const Operands& operands) {
  static std::map<std::int64_t, Decoder> decoders;
  const auto bits = operands.y.item<std::int64_t>();
  if (!decoders.contains(bits)) {
    Decoder decoder{.weights = opx::load_all(model_folder("decoder") / "model.safetensors"),
                    .capacity = context + 1};
    for (auto& [name, weight] : decoder.weights) {
      if (weight.rank() == 2 && bits == 16) weight = weight.astype(DType::bf16);
    }
    decoder.forward(operands.x.slice(0, {.stop = context}));
    decoders.emplace(bits, std::move(decoder));
  }
  Decoder& decoder = decoders.at(bits);
  decoder.length = context;
  return decoder;
}

Array last_token(const Operands& operands) { return operands.x.slice(0, {.start = context}); }

/// The filter makes its arrays in the default dtype, which the example sets for its whole run.
class DefaultF64 {
 public:
  DefaultF64() { opx::set_default_dtype(DType::f64); }
  DefaultF64(const DefaultF64&) = delete;
  DefaultF64& operator=(const DefaultF64&) = delete;
  ~DefaultF64() { opx::set_default_dtype(outer_); }

 private:
  DType outer_ = opx::default_dtype();
};

/// x has the measurements, and y their noise's deviation. One target has no batch axis.
Operands measurements(std::int64_t targets) {
  const DefaultF64 f64;
  const Array x = opx::normal({eigen::kalman_steps, targets, 3, 1}, {.generator = opx::Generator(1)});
  const Array y = opx::uniform({targets, 1, 1}, {.low = 0.5, .high = 2, .generator = opx::Generator(2)});
  const Array out = opx::zeros({targets, 6, 1});
  return targets == 1 ? Operands{x.select(1, 0), y[0], out[0]} : Operands{x, y, out};
}

Array filter(const Operands& operands) {
  const DefaultF64 f64;
  static const example::Motion motion;
  return example::kalman_filter(motion, operands.x, operands.y);
}

Job model_job(std::string_view name, std::string_view model, Array (*in_opx)(const Operands&),
              double tolerance) {
  return {.name = name,
          .operands = model == "encoder" ? sentences : prompt,
          .in_opx = in_opx,
          .tolerance = tolerance,
          .model = model};
}

Job filter_job(std::string_view name, eigen::Kernel in_eigen) {
  return {.name = name,
          .operands = measurements,
          .in_opx = filter,
          .in_eigen = in_eigen,
          .tolerance = 1e-10,
          .steps = eigen::kalman_steps};
}

}  // namespace

std::span<const Job> program_jobs() {
  const auto encode = [](const Operands& o) { return encoder().forward(o.x); };
  const auto encode_plainly = [](const Operands& o) { return plain_forward(encoder(), o.x); };
  const auto decode = [](const Operands& o) { return prompted(o).forward(last_token(o)); };
  const auto decode_plainly = [](const Operands& o) { return plain_forward(prompted(o), last_token(o)); };
  static const std::array programs{
      model_job("encoder", "encoder", encode, 1e-4),
      model_job("plain_encoder", "encoder", encode_plainly, 1e-4),
      model_job("decoder", "decoder", decode, 1e-4),
      // Beside bf16 weights, PyTorch rounds the activations and the logits to bf16 too.
      model_job("decoder_bf16", "decoder", decode, 2e-2),
      model_job("plain_decoder", "decoder", decode_plainly, 1e-4),
      filter_job("kalman", eigen::kalman),
      filter_job("kalman_batch", eigen::kalman_batch),
  };
  return programs;
}

double encoder_flops(const Operands& operands) {
  // A token meets four square weights, two that are four times as wide, and each token's key and value.
  const std::int64_t products = encoder_width * (12 * encoder_width + 2 * operands.x.shape()[1]);
  return static_cast<double>(2 * products * operands.x.size() * Encoder::layers);
}

std::vector<Array> decoder_weights(const Operands& operands) {
  std::vector<Array> matrices;
  for (const auto& [name, weight] : prompted(operands).weights) {
    if (weight.rank() == 2 && name != "transformer.wpe.weight") matrices.push_back(weight);
  }
  return matrices;
}

}  // namespace bench
