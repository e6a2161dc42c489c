// Embeds sentences with all-MiniLM-L6-v2, a BERT encoder, and prints how alike they are.
#include "encoder.hpp"

#include <algorithm>
#include <iomanip>
#include <opx/opx.hpp>
#include <sstream>

namespace {

using example::Encoder;
using opx::Array;

// Averages each sentence's hidden state over the tokens that aren't padding.
Array mean_pool(const Array& hidden, const Array& ids) {
  const Array kept = (ids != Encoder::padding).astype(hidden.dtype()).expand_dims(-1);
  return opx::sum(hidden * kept, {.axes = {1}}) / opx::sum(kept, {.axes = {1}});
}

struct Sentence {
  std::string text;
  std::vector<std::int64_t> ids;
};

Array padded_batch(const std::vector<Sentence>& sentences) {
  std::size_t longest = 0;
  for (const Sentence& sentence : sentences) longest = std::max(longest, sentence.ids.size());
  std::vector<Array> rows;
  rows.reserve(sentences.size());
  for (const auto& [text, ids] : sentences) {
    rows.push_back(opx::pad(opx::array(ids), {0, longest - ids.size()}, {.value = Encoder::padding}));
  }
  return opx::stack(rows);
}

std::vector<std::int64_t> parse_ids(const std::string& list) {
  std::vector<std::int64_t> ids;
  std::istringstream words(list);
  for (std::string word; std::getline(words, word, ',');) {
    std::int64_t id = 0;
    std::istringstream digits(word);
    if (!(digits >> id) || !digits.eof() || id < 1 || id >= Encoder::vocabulary) {
      throw std::runtime_error("'" + word + "' isn't a token id from 1 to 30521");
    }
    ids.push_back(id);
  }
  if (ids.empty() || std::ssize(ids) > Encoder::positions) {
    throw std::runtime_error("a sentence has 1 to 512 ids, not " + std::to_string(ids.size()));
  }
  return ids;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string usage =
      "usage: encoder FOLDER [--ids 101,7592,102]... [--save FILE.npz]\n"
      "  --ids   a sentence of 1 to 512 token ids, with 101 first and 102 last; 0 is for padding\n"
      "  --save  saves the padded ids, the last hidden state, and the embeddings before normalising";
  if (argc % 2 != 0 || argv[1][0] == '-') throw std::runtime_error(usage);
  std::vector<Sentence> sentences;
  std::string output;
  for (int i = 2; i < argc; i += 2) {
    const std::string option = argv[i], value = argv[i + 1];
    if (option != "--ids" && option != "--save") throw std::runtime_error(usage);
    if (option == "--ids") sentences.push_back({value, parse_ids(value)});
    if (option == "--save") output = value;
  }
  if (sentences.empty()) {
    sentences = {
        {"A cat sleeps on the sofa.", {101, 1037, 4937, 25126, 2006, 1996, 10682, 1012, 102}},
        {"The kitten is taking a nap on the couch.",
         {101, 1996, 18401, 2003, 2635, 1037, 18996, 2006, 1996, 6411, 1012, 102}},
        {"Interest rates rose again.", {101, 3037, 6165, 3123, 2153, 1012, 102}},
        {"The central bank made borrowing more expensive.",
         {101, 1996, 2430, 2924, 2081, 23733, 2062, 6450, 1012, 102}},
    };
  }

  const Encoder encoder{opx::load_all(std::filesystem::path(argv[1]) / "model.safetensors")};
  const Array ids = padded_batch(sentences);
  const Array hidden = encoder.forward(ids);
  const Array embeddings = mean_pool(hidden, ids);
  if (!output.empty()) opx::save_all(output, {{"ids", ids}, {"hidden", hidden}, {"embeddings", embeddings}});

  const Array similarities = opx::cosine_similarity(embeddings, embeddings, {.all_pairs = true});
  std::cout << "The cosine similarity of each sentence with each:\n" << std::fixed << std::setprecision(3);
  for (std::size_t i = 0; i < sentences.size(); ++i) {
    for (const float value : similarities[i].to_vector<float>()) std::cout << std::setw(7) << value;
    std::cout << "  " << sentences[i].text << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
