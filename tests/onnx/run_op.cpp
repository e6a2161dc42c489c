// Runs one op on .npy files: opx_run_op FOLDER OP [NAME=KIND:VALUE]...
// An operand has an empty NAME. Result i goes to FOLDER/i.npy, and its dtype to line i of the output.

#include <iostream>
#include <map>
#include <opx/opx.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using opx::Array;
using opx::DType;

opx::Dims parse_list(const std::string& text) {
  opx::Dims list;
  std::istringstream entries(text);
  for (std::string entry; std::getline(entries, entry, ',');) list.push_back(std::stoll(entry));
  return list;
}

/// .npy has no bf16, so that travels as f32.
Array load(const std::string& kind, const std::string& path) {
  const Array x = opx::load(path);
  return kind == "bf16" ? x.astype(DType::bf16) : x;
}

opx::Attribute parse_option(const std::string& kind, const std::string& text) {
  if (kind == "bool") return text == "True";
  if (kind == "int") return std::stoll(text);
  if (kind == "float") return std::stod(text);
  if (kind == "str") return text;
  if (kind == "list") return parse_list(text);
  return load(kind, text);
}

/// Views and creation have no place in the op table, so `execute` doesn't know them.
std::vector<Array> run(const std::string& op, const std::vector<Array>& operands,
                       const opx::Attributes& attributes, const std::map<std::string, std::string>& texts) {
  const auto list = [&](const char* name) { return parse_list(texts.at(name)); };
  const auto number = [&](std::size_t place) { return operands.at(place).item<double>(); };
  if (op == "permute") return {operands.at(0).permute(list("axes"))};
  if (op == "reshape") return {operands.at(0).reshape(list("shape"))};
  if (op == "broadcast_to") return {operands.at(0).broadcast_to(list("shape"))};
  if (op == "squeeze") return {operands.at(0).squeeze(list("axes"))};
  if (op == "expand_dims") return {operands.at(0).expand_dims(list("axis")[0])};
  if (op == "flip") return {operands.at(0).flip(list("axes"))};
  if (op == "unstack") return operands.at(0).unstack(list("axis")[0]);
  if (op == "split" && texts.contains("parts"))
    return operands.at(0).split(list("axis")[0], list("parts")[0]);
  if (op == "split") return operands.at(0).split(list("axis")[0], list("indices"));
  if (op == "slice") {
    const opx::Dims range = list("range");
    return {operands.at(0).slice(list("axis")[0], {range[0], range[1], range[2]})};
  }
  if (op == "full") return {opx::full(list("shape"), number(0), {.dtype = operands.at(0).dtype()})};
  if (op == "arange")
    return {opx::arange(number(0), number(1), number(2), {.dtype = operands.at(0).dtype()})};
  if (op == "eye") return {opx::eye(list("n")[0])};
  return opx::execute(op, operands, attributes);
}

void run_command(const std::vector<std::string>& words) {
  if (words.size() < 2) throw std::invalid_argument("usage: opx_run_op FOLDER OP [NAME=KIND:VALUE]...");
  std::vector<Array> operands;
  opx::Attributes attributes;
  std::map<std::string, std::string> texts;
  for (auto word = words.begin() + 2; word != words.end(); ++word) {
    const std::size_t equals = word->find('=');
    const std::size_t colon = word->find(':', equals);
    if (colon == std::string::npos) throw std::invalid_argument(*word + " isn't NAME=KIND:VALUE");
    const std::string name = word->substr(0, equals);
    const std::string kind = word->substr(equals + 1, colon - equals - 1);
    const std::string text = texts[name] = word->substr(colon + 1);
    if (name.empty()) {
      operands.push_back(load(kind, text));
    } else {
      attributes[name] = parse_option(kind, text);
    }
  }
  int place = 0;
  for (const Array& result : run(words[1], operands, attributes, texts)) {
    opx::save(words[0] + '/' + std::to_string(place++) + ".npy",
              result.dtype() == DType::bf16 ? result.astype(DType::f32) : result);
    std::cout << result.dtype() << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run_command({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
