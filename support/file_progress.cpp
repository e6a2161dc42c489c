#include "support/file_progress.hpp"

namespace opx {

constinit std::atomic<FileProgress*> watched_file_progress{nullptr};

}  // namespace opx
