// Continues a text with distilgpt2, by greedy decoding with a cache of keys and values.
#include "decoder.hpp"

#include <algorithm>
#include <fstream>
#include <opx/opx.hpp>
#include <sstream>

namespace {

using example::Decoder;
using opx::Array, opx::DType;

// Returns the bytes of each token. GPT-2's first 256 tokens are single bytes, the 188 printable ones first.
// Each line of merges.txt makes one more, and spells the other 68 bytes as the characters from U+0100 on.
std::vector<std::string> read_tokens(const std::filesystem::path& path) {
  std::vector<std::string> tokens(256);
  for (std::size_t byte = 0; byte < 256; ++byte) tokens[byte] = static_cast<char>(byte);
  std::stable_partition(tokens.begin(), tokens.end(), [](const std::string& token) {
    return (token > " " && token < "\x7f") || (token > "\xa0" && token != "\xad");
  });
  std::ifstream merges(path);
  merges.ignore(100, '\n');
  for (std::string left, right; merges >> left >> right;) {
    std::string token;
    left += right;
    for (std::size_t i = 0; i < left.size(); ++i) {
      std::size_t code = static_cast<unsigned char>(left[i]);
      if (code >= 128) code = code % 32 * 64 + static_cast<unsigned char>(left[++i]) % 64U;
      token += code < 256 ? static_cast<char>(code) : tokens.at(code - 68)[0];
    }
    tokens.push_back(token);
  }
  tokens.emplace_back("<|endoftext|>");
  return tokens;
}

std::int64_t parse(const std::string& word, const std::string& what, std::int64_t low, std::int64_t high) {
  std::int64_t number = 0;
  std::istringstream digits(word);
  if (digits >> number && digits.eof() && number >= low && number <= high) return number;
  throw std::runtime_error("'" + word + "' isn't " + what + " from " + std::to_string(low) + " to " +
                           std::to_string(high));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string usage =
      "usage: decoder FOLDER [--ids 15496,995] [--tokens 32]\n"
      "  --ids     the prompt; it is shown as text if FOLDER has merges.txt\n"
      "  --tokens  how many to add, up to 1,024 with the prompt; <|endoftext|> doesn't stop it";
  if (argc % 2 != 0 || argv[1][0] == '-') throw std::runtime_error(usage);
  // The default prompt is "Scientists at the University of Oxford have discovered".
  std::istringstream list("29193,379,262,2059,286,13643,423,5071");
  std::int64_t count = 32;
  for (int i = 2; i < argc; i += 2) {
    const std::string option = argv[i], value = argv[i + 1];
    if (option != "--ids" && option != "--tokens") throw std::runtime_error(usage);
    if (option == "--ids") list.str(value);
    if (option == "--tokens") count = parse(value, "a number of tokens", 1, Decoder::positions - 1);
  }
  std::vector<std::int64_t> prompt;
  for (std::string word; std::getline(list, word, ',');) {
    prompt.push_back(parse(word, "a token id", 0, Decoder::vocabulary - 1));
  }
  if (prompt.empty() || std::ssize(prompt) + count > Decoder::positions) {
    throw std::runtime_error("with " + std::to_string(count) + " new tokens, the prompt has 1 to " +
                             std::to_string(Decoder::positions - count) + " ids, not " +
                             std::to_string(prompt.size()));
  }

  const std::filesystem::path folder = argv[1];
  opx::NamedArrays weights = opx::load_all(folder / "model.safetensors");
  const std::vector<std::string> tokens = read_tokens(folder / "merges.txt");
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (auto& [name, weight] : weights) {
      if (weight.rank() == 2 && weight.dtype() != dtype) weight = weight.astype(dtype);
    }
    Decoder decoder{.weights = weights, .capacity = std::ssize(prompt) + count};
    std::vector<std::int64_t> ids = prompt;
    Array next = opx::array(prompt);
    double log_probability = 0;
    std::cout << opx::to_string(dtype) << " weights\nnew ids:";
    for (std::int64_t step = 0; step < count; ++step) {
      const Array logits = decoder.forward(next);
      next = opx::argmax(logits, {.keep_dims = true});
      ids.push_back(next.item<std::int64_t>());
      log_probability += opx::log_softmax(logits)[ids.back()].item<double>();
      std::cout << ' ' << ids.back() << std::flush;
    }
    std::cout << "\nlog probability: " << log_probability << "\ntext: ";
    if (std::ssize(tokens) == Decoder::vocabulary) {
      for (const std::int64_t id : ids) std::cout << tokens[static_cast<std::size_t>(id)];
    } else {
      std::cout << "unknown, without the model's whole merges.txt in " << folder;
    }
    std::cout << "\n\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
