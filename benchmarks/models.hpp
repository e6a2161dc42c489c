#pragma once

#include <filesystem>
#include <stdexcept>
#include <string_view>

namespace bench {

struct MissingModel : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Returns a model's folder in build/models, by its name in examples/download.sh. It tries once to download
/// a model that isn't there, and throws `MissingModel` if that fails.
std::filesystem::path model_folder(std::string_view name);

}  // namespace bench
