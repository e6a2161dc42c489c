#include "backends/cuda/runtime/compile/kernel_cache.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backends/cuda/runtime/gpu.hpp"

namespace opx::cuda {

CUfunction KernelCache::get(const KernelId& id) {
  std::unique_lock lock(mutex_);
  Entry& entry = entries_[id.key()];
  CUfunction known = entry.function;
  ++(known != nullptr ? in_memory_.hits : in_memory_.misses);
  if (known != nullptr) return known;
  lock.unlock();
  const std::lock_guard loading(entry.loading);
  if (entry.function == nullptr) entry.function = load(id);
  return entry.function;
}

CUfunction KernelCache::load(const KernelId& id) {
  const std::string source = common_source + id.entry_source();
  const std::string key =
      fmt::format("NVRTC {} {}\n{}", compiler_.version(), fmt::join(compiler_.options(), " "), source);
  const ContextScope context(context_);
  CUmodule module = nullptr;
  std::optional<std::string> image = files_.read(key);
  const bool from_file = image && driver().load_module.unchecked(&module, image->c_str()) == CUDA_SUCCESS;
  if (!from_file) {
    image = compiler_.compile(source);
    files_.write(key, *image);
    driver().load_module(&module, image->c_str());
  }
  CUfunction function = nullptr;
  driver().module_function(&function, module, id.name().c_str());

  const std::lock_guard lock(mutex_);
  ++(from_file ? in_files_.hits : in_files_.misses);
  in_memory_.held_bytes += image->size();
  return function;
}

std::array<CacheStatistics, 2> KernelCache::statistics() {
  const std::size_t held = files_.held_bytes();
  const std::lock_guard lock(mutex_);
  in_files_.held_bytes = held;
  in_files_.limit_bytes = files_.limit_bytes();
  return {in_memory_, in_files_};
}

void KernelCache::reset_statistics() {
  const std::lock_guard lock(mutex_);
  in_memory_.hits = in_memory_.misses = in_files_.hits = in_files_.misses = 0;
}

}  // namespace opx::cuda
