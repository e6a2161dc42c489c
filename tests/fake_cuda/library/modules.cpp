// These entry points load and launch kernels.

#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstring>
#include <set>
#include <span>
#include <vector>

#include "accesses.hpp"
#include "entry.hpp"
#include "grid.hpp"
#include "image.hpp"
#include "memory.hpp"
#include "scratch_file.hpp"

// NOLINTBEGIN(readability-identifier-naming): the types behind CUDA's handles.
struct CUmod_st {
  fake_cuda::Context* context;
  void* library;
  fake_cuda::Span whole = {};
  fake_cuda::Span shared_memory = {};
};

struct CUfunc_st {
  CUmodule module;
  std::string name;
  const fake_cuda::Kernel* kernel;
};
// NOLINTEND(readability-identifier-naming)

using namespace fake_cuda;

namespace {

constexpr std::size_t max_parameter_bytes = 4096;
constexpr std::size_t max_shared_bytes = 48 * 1024;

std::set<CUmodule>& modules = *new std::set<CUmodule>;
std::set<CUfunction>& functions = *new std::set<CUfunction>;

std::string_view shared_object_in(const char* image) {
  ImageHeader header;
  // The magic is compared as text, so as not to read past the end of a shorter image.
  require(std::strncmp(image, header.magic.data(), header.magic.size()) == 0, CUDA_ERROR_INVALID_IMAGE);
  std::memcpy(&header, image, sizeof header);
  const std::string_view object(image + sizeof header, header.bytes);
  require(checksum_of(object) == header.checksum, CUDA_ERROR_INVALID_IMAGE);
  const int card = settings().architecture;
  require(header.architecture <= card && (header.is_ptx != 0 || header.architecture / 10 == card / 10),
          CUDA_ERROR_NO_BINARY_FOR_GPU);
  return object;
}

CUmod_st load(std::string_view object, Context& context) {
  const ScratchFile file(object);
  CUmod_st module = {.context = &context, .library = dlopen(file.path().c_str(), RTLD_NOW)};
  if (module.library == nullptr) throw Failure{CUDA_ERROR_INVALID_IMAGE, dlerror()};

  link_map* loaded = nullptr;
  dlinfo(module.library, RTLD_DI_LINKMAP, &loaded);
  const std::uintptr_t base = loaded->l_addr;
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(base);
  for (const auto& segment :
       std::span(reinterpret_cast<Elf64_Phdr*>(base + header->e_phoff), header->e_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    const std::uintptr_t start = base + segment.p_vaddr;
    module.whole = {base, start + segment.p_memsz};
    // Shared memory is the zero-filled end of the last segment.
    module.shared_memory = {(start + segment.p_filesz + 1) / 2 * 2, (module.whole.end + 1) / 2 * 2};
  }
  require(module.shared_memory.size() <= max_shared_bytes, CUDA_ERROR_INVALID_IMAGE,
          "too much shared memory");
  return module;
}

/// The values of a launch's parameters, copied at the call.
class Parameters {
 public:
  Parameters(const Kernel& kernel, void* const* values) {
    std::size_t total = 0;
    for (const unsigned* size = kernel.parameter_sizes; *size != 0; ++size, ++values) {
      REQUIRE_ARGUMENT(values != nullptr && *values != nullptr);
      starts_.push_back(storage_.size());
      storage_.resize(storage_.size() + (*size + sizeof(Unit) - 1) / sizeof(Unit));
      std::memcpy(&storage_[starts_.back()], *values, *size);
      total += *size;
    }
    require(total <= max_parameter_bytes, CUDA_ERROR_INVALID_VALUE, "the parameters exceed 4096 bytes");
  }

  [[nodiscard]] std::vector<void*> pointers() {
    std::vector<void*> list;
    list.reserve(starts_.size());
    for (const std::size_t start : starts_) list.push_back(&storage_[start]);
    return list;
  }

  [[nodiscard]] Span span() const { return Span::of(storage_.data(), storage_.size() * sizeof(Unit)); }

 private:
  struct alignas(16) Unit {
    std::array<char, 16> bytes;
  };

  std::vector<Unit> storage_;
  std::vector<std::size_t> starts_;
};

void run(const CUfunc_st& function, unsigned blocks, unsigned threads, Parameters& parameters,
         const Work& work) {
  const std::vector<void*> pointers = parameters.pointers();
  watch_accesses(work, parameters.span(),
                 {function.module->whole, Span::of(&opx_fake_cuda_position, sizeof(Position)),
                  Span::of(pointers.data(), pointers.size() * sizeof(void*))});
  try {
    require(settings().mistake != Mistake::kernel_fault, CUDA_ERROR_ILLEGAL_ADDRESS,
            "as OPX_FAKE_CUDA_FAULT asks");
    run_grid({function.kernel, pointers.data(), blocks, threads, function.module->shared_memory});
  } catch (Failure& failure) {
    failure.reason += ", in " + function.name;
    throw;
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' names aren't in our style.

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return enter(__func__, [&] {
    Context& context = current_context();
    REQUIRE_ARGUMENT(image != nullptr);
    require_reserve(context);
    *module = new CUmod_st(load(shared_object_in(static_cast<const char*>(image)), context));
    modules.insert(*module);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return enter(__func__, [&] {
    const Context& context = current_context();
    require(modules.contains(module) && module->context == &context, CUDA_ERROR_INVALID_HANDLE,
            "not a module of the current context");
    const void* kernel = dlsym(module->library, text("opx_fake_cuda_kernel_", name).c_str());
    require(kernel != nullptr, CUDA_ERROR_NOT_FOUND);
    *function = new CUfunc_st{module, name, static_cast<const Kernel*>(kernel)};
    functions.insert(*function);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void** values, void** extra) {
  const auto body = [&] {
    Stream& stream = own_stream(handle);
    require(functions.contains(function) && function->module->context == stream.context,
            CUDA_ERROR_INVALID_HANDLE, "not a function of the current context");
    require(
        grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && shared_bytes == 0 && extra == nullptr,
        CUDA_ERROR_NOT_SUPPORTED, "only one dimension, static shared memory and kernelParams are modelled");
    REQUIRE_ARGUMENT(blocks >= 1 && blocks <= INT_MAX);
    REQUIRE_ARGUMENT(threads >= 1 && threads <= max_block_threads &&
                     threads <= function->kernel->max_threads);
    require_reserve(*stream.context);  // The threads need local memory.
    enqueue_computation(stream,
                        [=, parameters = Parameters(*function->kernel, values)](const Work& work) mutable {
                          run(*function, blocks, threads, parameters, work);
                        });
  };
  return enter(__func__, body, " blocks=", blocks, " threads=", threads);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
