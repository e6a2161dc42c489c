// Checks the parts of the manual that are made from the op table and the report's schema or, with --write,
// makes them again. It also checks the code that the manual quotes from the library.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <opx/opx.hpp>
#include <regex>
#include <sstream>

#include "tests/docs/report_keys.hpp"

namespace {

using opx::DType;
using opx::OpInfo;

constexpr std::string_view marker = "<!-- ./dev docs makes the rest of this page from the source. -->\n";

std::string joined(const std::vector<std::string>& words, const std::string& quote = "") {
  std::string text;
  for (const std::string& word : words)
    text.append(text.empty() ? "" : ", ").append(quote).append(word).append(quote);
  return text;
}

std::string dtypes_text(std::vector<DType> dtypes) {
  using enum DType;
  const std::vector<std::pair<std::string, std::vector<DType>>> groups{
      {"all", {boolean, u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64, c64, c128}},
      {"real", {boolean, u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64}},
      {"integer", {u8, u16, u32, u64, i8, i16, i32, i64}},
      {"float", {f16, bf16, f32, f64}},
      {"complex", {c64, c128}}};
  std::map<DType, std::string> words;
  for (const auto& [name, members] : groups) {
    if (!std::includes(dtypes.begin(), dtypes.end(), members.begin(), members.end())) continue;
    words[members.front()] = name;
    for (const DType member : members) std::erase(dtypes, member);
  }
  for (const DType dtype : dtypes) words[dtype] = to_string(dtype);
  std::vector<std::string> in_order;
  in_order.reserve(words.size());
  for (const auto& [dtype, word] : words) in_order.push_back(word);
  return joined(in_order);
}

std::string as_cell(const std::string& text) {
  return std::regex_replace(text, std::regex(R"([|*<~\[])"), R"(\$&)");
}

/// Returns the heading of a class of ops, with a sentence on what they share.
std::string introduction(const std::string& op_class) {
  static const std::map<std::string, std::string> sentences{
      {"along_axes", "These work on each line of elements along some axes: scans, sorts and softmax."},
      {"copy", "These copy, select or rearrange elements."},
      {"distance", "These reduce two arrays together."},
      {"encoding", "These compress arrays, or encode gradients to send."},
      {"host", "The ops that a program [registers](../guides/host-ops.md) are in this class too."},
      {"index_reduce", "These reduce to the position of an element."},
      {"linalg", "These are BLAS's and LAPACK's routines, and other linear algebra."},
      {"match_condition", "These test each element, by a condition or a mask."},
      {"neural", "These are layers of neural networks."},
      {"pairwise", "These combine the elements of arrays that broadcast."},
      {"random", "These draw random numbers."},
      {"reduce", "These reduce an array over some axes, or over all."},
      {"statistics", "These describe how values are spread."},
      {"transform", "These apply a function to each element of one array."}};
  return "\n## " + op_class + "\n\n" + sentences.at(op_class) + "\n\n";
}

std::string reference() {
  std::map<std::string, std::string> tables;
  for (const OpInfo& op : opx::ops()) {
    tables[op.op_class] += "| `" + op.name + '(' + joined(op.operands) + ")` | " + as_cell(op.summary) +
                           " | " + dtypes_text(op.dtypes) + " | " + joined(op.options, "`") + " |\n";
  }
  std::string page;
  for (const auto& [op_class, rows] : tables)
    page.append(introduction(op_class))
        .append("| op | result | dtypes | options |\n|---|---|---|---|\n")
        .append(rows);
  return page;
}

std::string nd4j_names() {
  std::map<std::string, std::vector<std::string>> ours;
  for (const OpInfo& op : opx::ops()) {
    std::istringstream names(op.nd4j_name);
    for (std::string name; std::getline(names >> std::ws, name, ',');) ours[name].push_back(op.name);
  }
  std::string page = "\n| ND4J | opx |\n|---|---|\n";
  for (const auto& [theirs, names] : ours) page += "| `" + theirs + "` | " + joined(names, "`") + " |\n";
  return page;
}

std::string text_of(const std::filesystem::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file).rdbuf();
  return contents.str();
}

std::string without_spaces(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  return text;
}

/// Whether the page quotes code, and each block that opens with "```cpp FILE" holds only paragraphs of FILE.
bool quotes_truly(const std::filesystem::path& page) {
  const std::string text = text_of(page);
  const std::regex block(R"(```cpp (\S+)\n([^`]*)```)");
  const std::regex gap("\n\n");
  bool quotes = false;
  for (std::sregex_iterator found(text.begin(), text.end(), block); found != std::sregex_iterator();
       ++found) {
    const std::string source = without_spaces(text_of(page.parent_path() / "../.." / found->str(1)));
    const std::string code = found->str(2);
    for (std::sregex_token_iterator part(code.begin(), code.end(), gap, -1);
         part != std::sregex_token_iterator(); ++part) {
      quotes = source.find(without_spaces(*part)) != std::string::npos;
      if (quotes) continue;
      std::cerr << page << " quotes what " << found->str(1) << " doesn't have:\n" << *part << '\n';
      return false;
    }
  }
  return quotes;
}

bool is_current(const std::filesystem::path& page, const std::string& made, bool write) {
  const std::string text = text_of(page);
  const std::size_t start = text.find(marker);
  if (start == std::string::npos) {
    std::cerr << page << " lacks the line " << marker;
    return false;
  }
  const std::string wanted = text.substr(0, start + marker.size()) + made;
  if (write) return static_cast<bool>(std::ofstream(page) << wanted << std::flush);
  if (text != wanted) std::cerr << page << " is out of date. Run ./dev docs.\n";
  return text == wanted;
}

}  // namespace

int main(int argc, char** argv) {
  const bool write = argc == 3 && argv[2] == std::string_view("--write");
  if (argc != 2 && !write) {
    std::cerr << "usage: opx_op_pages DOCS_FOLDER [--write]\n";
    return 2;
  }
  const std::filesystem::path docs = argv[1];
  const bool has_reference = is_current(docs / "reference/ops.md", reference(), write);
  const bool has_names = is_current(docs / "reference/nd4j-names.md", nd4j_names(), write);
  const bool has_keys = is_current(docs / "reference/report-format.md", report_keys(), write);
  return has_reference && has_names && has_keys && quotes_truly(docs / "developing/adding-an-op.md") ? 0 : 1;
}
