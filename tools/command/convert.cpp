// `opx convert`.

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>

#include "commands.hpp"
#include "variables.hpp"

namespace opx::command {
namespace {

/// In lower case, and before any of a compressed file.
std::string format_extension(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const std::filesystem::path path = name;
  return (path.extension() == ".gz" || path.extension() == ".zst" ? path.stem() : path).extension();
}

}  // namespace

int convert_file(const std::string& input, const std::string& output, const LoadOptions& reading,
                 const SaveOptions& writing) {
  ignore_variables({"OPX_THREADS"});
  constexpr std::array known{".npy", ".npz", ".bin", ".pb", ".csv", ".tsv", ".raw"};
  const std::string extension = format_extension(output);
  if (std::ranges::find(known, extension) == known.end())
    throw std::invalid_argument("end the output's name in .npy, .npz, .bin, .pb, .csv, .tsv or .raw.");

  const Site site{"opx convert", 0, ""};
  std::vector<NamedArray> arrays = load_all(input, reading, site);
  for (auto& [name, array] : arrays) {
    if (name == "arr_0" && arrays.size() == 1) name.clear();  // It was made up.
    // ONNX's names often start with a slash, and an archive's mustn't.
    if (extension == ".npz") name.erase(0, name.find_first_not_of('/'));
  }
  save_all(output, arrays, writing, site);
  return fine;
}

}  // namespace opx::command
