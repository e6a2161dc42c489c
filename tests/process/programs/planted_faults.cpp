// This program runs an example on made-up weights, with a fault that only one caller of a helper brings.
// usage: opx_test_planted_faults encoder|decoder|tracking nan|layout|growth

#include <cmath>
#include <string>

#include "../../../examples/decoder.hpp"
#include "../../../examples/encoder.hpp"
#include "../../../examples/kalman.hpp"

namespace {

using opx::Array;

constexpr int growth_steps = 16;

Array small_values(const opx::Dims& shape) { return opx::normal(shape, {.scale = 0.05}); }

/// Returns the array with a NaN, or with a gap after each element. It is as it was for any other fault.
Array with_fault(const Array& x, const std::string& fault) {
  const opx::ModeScope unwatched(opx::Mode::disabled);
  if (fault == "layout") {
    Array spaced = opx::empty({2 * x.size()}).slice(0, {.step = 2}).reshape(x.shape());
    spaced.assign(x);
    return spaced;
  }
  return fault == "nan" ? x * NAN : x.copy();
}

/// A model's weights, of which the one named `faulty` has the fault.
struct Weights {
  void add(const std::string& name, const Array& weight, std::int64_t outputs) {
    all.push_back({name + ".bias", opx::zeros({outputs})});
    all.push_back({name + ".weight", name == faulty ? planted = with_fault(weight, fault) : weight});
  }

  /// Runs the model once, or again and again while the faulty weight grows.
  template <class Run>
  void run(const Run& model) {
    for (int step = 0; step < (fault == "growth" ? growth_steps : 1); ++step) {
      model();
      const opx::ModeScope unwatched(opx::Mode::disabled);
      planted *= 4;
    }
  }

  std::string faulty;
  std::string fault;
  opx::NamedArrays all{};
  Array planted{};
};

void run_encoder(const std::string& fault) {
  constexpr std::int64_t width = 24;
  const Array square = small_values({width, width});
  Weights weights{"encoder.layer.3.attention.output.dense", fault};
  for (const char* const name : {"word", "token_type", "position"})
    weights.add("embeddings." + std::string(name) + "_embeddings", square, 1);
  weights.add("embeddings.LayerNorm", opx::ones({width}), width);
  for (int i = 0; i < example::Encoder::layers; ++i) {
    const std::string layer = "encoder.layer." + std::to_string(i) + '.';
    for (const char* const name : {"attention.self.query", "attention.self.key", "attention.self.value",
                                   "attention.output.dense", "intermediate.dense", "output.dense"})
      weights.add(layer + name, square, width);
    for (const char* const name : {"attention.output.LayerNorm", "output.LayerNorm"})
      weights.add(layer + name, opx::ones({width}), width);
  }
  const example::Encoder encoder{weights.all};
  weights.run([&] { encoder.forward(opx::array<std::int64_t>({1, 2, 3}).expand_dims(0)); });
}

void run_decoder(const std::string& fault) {
  constexpr std::int64_t width = example::Decoder::width;
  const Array tall = small_values({3 * width, width});
  // The example transposes these, which puts them in C order and leaves them unflagged.
  const Array square = tall.slice(0, {.stop = width}).transpose();
  Weights weights{"transformer.h.3.mlp.c_proj", fault};
  for (const char* const name : {"transformer.wte", "transformer.wpe"})
    weights.add(name, square.transpose(), 1);
  weights.add("transformer.ln_f", opx::ones({width}), width);
  for (int i = 0; i < example::Decoder::layers; ++i) {
    const std::string layer = "transformer.h." + std::to_string(i) + '.';
    weights.add(layer + "attn.c_attn", tall.transpose(), 3 * width);
    for (const char* const name : {"attn.c_proj", "mlp.c_fc", "mlp.c_proj"})
      weights.add(layer + name, square, width);
    for (const char* const name : {"ln_1", "ln_2"}) weights.add(layer + name, opx::ones({width}), width);
  }
  example::Decoder decoder{.weights = weights.all, .capacity = growth_steps};
  weights.run([&] { decoder.forward(opx::array<std::int64_t>({1})); });
}

void run_tracking(const std::string& fault) {
  const example::Motion motion;
  const Array noise = opx::ones({1, 1});
  const Array sound = opx::ones({growth_steps, 3, 1});
  const Array powers = opx::exp(opx::linspace(0, 30, growth_steps)).reshape({-1, 1, 1});
  const Array faulty = with_fault(fault == "growth" ? sound * powers : sound, fault);
  example::kalman_filter(motion, sound, noise);
  example::kalman_filter(motion, faulty, noise);
  example::kalman_filter(motion, sound * 2, noise);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const std::string example = argv[1];
  (example == "encoder" ? run_encoder : example == "decoder" ? run_decoder : run_tracking)(argv[2]);
} catch (const opx::Panic&) {
  return 1;
}
