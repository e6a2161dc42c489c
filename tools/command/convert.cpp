// `opx convert`.

#include "commands.hpp"
#include "variables.hpp"

namespace opx::command {

int convert_file(const std::string& input, const std::string& output, const LoadOptions& reading,
                 const SaveOptions& writing) {
  ignore_variables({"OPX_THREADS"});
  const Site site{"opx convert", 0, ""};
  save_all(output, load_all(input, reading, site), writing, site);
  return fine;
}

}  // namespace opx::command
