// These tests cover machines on which a part of CUDA is missing, old or new, and the kernel cache on disk.

#include <dlfcn.h>

#include <atomic>
#include <functional>

#include "process/child.hpp"
#include "process/threads.hpp"

namespace opx_test {
namespace {

namespace fs = std::filesystem;

const Strings nvrtc_files{"libnvrtc.so.13", "libnvrtc.so.12"};
const Strings cublas_files{"libcublas.so.13", "libcublas.so.12"};
const Strings cusolver_files{"libcusolver.so.12", "libcusolver.so.11"};

testing::Matcher<const std::string&> device_error(const Strings& facts) {
  return AllOf(StartsWith("DeviceError: "), mentions(facts));
}

class CudaSetup : public WithProgramOnGpu {
 protected:
  /// `cuda` is refused with the facts, `problem` gives them, and `auto` quietly picks the CPU.
  void expect_no_gpu(Strings variables, const Strings& facts) const {
    const Outcome refused = run(variables, {"done", "six"});
    EXPECT_EQ(refused.status, 2) << refused.err;
    EXPECT_THAT(lines_of(refused.out), ElementsAre("done", device_error(facts)));
    variables.emplace_back("OPX_DEVICE=auto");
    const Outcome automatic = run(variables, {"device", "six", "problem"});
    EXPECT_EQ(automatic.err, "");
    EXPECT_THAT(lines_of(automatic.out), ElementsAre("cpu", "6", mentions(facts)));
  }
};

TEST_F(CudaSetup, TheVariableChoosesTheGpu) {
  for (const char* variable : {"OPX_DEVICE=cuda", "OPX_DEVICE=CUDA:0", "OPX_DEVICE=Auto"}) {
    expect_quiet(run({variable}, {"device", "six", "problem"}), "cuda:0\n6\nnone\n");
  }
  const std::string count = std::to_string(opx::cuda::device_count());
  const std::string last = "cuda:" + std::to_string(opx::cuda::device_count() - 1);
  expect_quiet(run({"OPX_DEVICE=" + last}, {"device", "six", "potrf"}), last + "\n6\n4\n");
  EXPECT_THAT(run({"OPX_DEVICE=cuda:" + count}, {"six"}).out, device_error({"cuda:" + count}));
}

TEST_F(CudaSetup, AProgramOnTheCpuLoadsNoneOfIt) {
  const auto libraries_under = [&](const char* device) {
    return run({device, "LD_DEBUG=files"}, {"work", "wait"}).err;
  };
  EXPECT_THAT(libraries_under("OPX_DEVICE=cuda"), mentions({"libcuda.so", "libnvrtc.so", "libcublas.so"}));
  EXPECT_THAT(libraries_under("OPX_DEVICE=cpu"),
              AllOf(Not(HasSubstr("libcuda")), Not(HasSubstr("libnvrtc"))));
}

TEST_F(CudaSetup, AMissingDriverIsNamed) {
  expect_no_gpu({without({"libcuda.so.1"})}, {"NVIDIA driver", "libcuda.so.1"});
}

TEST_F(CudaSetup, AMissingDeviceIsNamed) {
  const Strings no_device{"OPX_FAKE_CUDA_DEVICES=0", "CUDA_VISIBLE_DEVICES="};
  expect_no_gpu(no_device, {"no CUDA device"});
  EXPECT_EQ(run({no_device[0], no_device[1], "OPX_DEVICE=cpu"}, {"gpus"}).out, "0\n");
}

TEST_F(CudaSetup, AMissingNvrtcIsNamed) { expect_no_gpu({without(nvrtc_files)}, {"NVRTC", "libnvrtc.so"}); }

TEST_F(CudaSetup, AMissingEntryPointIsNamed) {
  for (const std::string& file : nvrtc_files) fs::create_symlink(helper("libopx_test_nvtx.so"), path(file));
  expect_no_gpu({libraries_from(path(""))}, {"libnvrtc.so", "nvrtcVersion"});
}

TEST_F(CudaSetup, AMissingCublasOrCusolverIsNamedAndStopsOnlyLinalg) {
  const Outcome no_cublas = run({without(cublas_files)}, {"six", "try-gemm", "try-gemm", "six"});
  EXPECT_THAT(lines_of(no_cublas.out),
              ElementsAre("6", device_error({"linalg.gemm", "cuBLAS"}), device_error({"cuBLAS"}), "6"));
  const Outcome no_cusolver = run({without(cusolver_files)}, {"try-potrf", "six"});
  EXPECT_THAT(lines_of(no_cusolver.out), ElementsAre(device_error({"linalg.potrf", "cuSOLVER"}), "6"));
}

TEST_F(CudaSetup, WithoutCublasOrCusolverAutoTakesTheCpu) {
  for (const auto& [files, name] :
       {std::pair(cublas_files, "cuBLAS"), std::pair(cusolver_files, "cuSOLVER")}) {
    const Outcome outcome = run({without(files), "OPX_DEVICE=auto"}, {"device", "gemm", "potrf", "problem"});
    EXPECT_THAT(lines_of(outcome.out), ElementsAre("cpu", "8", "4", HasSubstr(name)));
  }
}

class CudaVersions : public CudaSetup {
 protected:
  void SetUp() override {
    CudaSetup::SetUp();
    if (!test_is_stopped() && !gpu_is_fake()) GTEST_SKIP() << "Only the fake CUDA can be of any version.";
  }

  static std::string with_cuda_12_files() {
    Dl_info driver{};
    dladdr(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"), &driver);
    return libraries_from(fs::path(driver.dli_fname).replace_filename("cuda12"));
  }

  /// Returns the loader's log of a run that uses every library.
  [[nodiscard]] std::string libraries_under(Strings variables) const {
    variables.emplace_back("LD_DEBUG=files");
    const Outcome outcome = run(variables, {"six", "gemm", "potrf"});
    EXPECT_EQ(outcome.out, "6\n8\n4\n");
    return outcome.err;
  }
};

TEST_F(CudaVersions, ADriverForCuda12GetsCuda12sLibrariesThough13sAreThere) {
  EXPECT_THAT(libraries_under({with_cuda_12_files(), "OPX_FAKE_CUDA_DRIVER=12000"}),
              AllOf(mentions({"file=libnvrtc.so.12", "file=libcublas.so.12", "file=libcusolver.so.11"}),
                    Not(HasSubstr("file=libnvrtc.so.13")), Not(HasSubstr("file=libcublas.so.13"))));
}

TEST_F(CudaVersions, ADriverForCuda13TakesCuda12sLibrariesIfThoseAreAll) {
  const std::string folders = with_cuda_12_files().substr(std::string("LD_LIBRARY_PATH=").size());
  for (const Strings& files : {nvrtc_files, cublas_files, cusolver_files})
    std::ofstream(path(files[0])) << "no";
  EXPECT_THAT(libraries_under({"LD_LIBRARY_PATH=" + path("") + ':' + folders}),
              mentions({"file=libnvrtc.so.12", "file=libcublas.so.12", "file=libcusolver.so.11"}));
}

TEST_F(CudaVersions, AnOlderDriverIsNamed) {
  expect_no_gpu({"OPX_FAKE_CUDA_DRIVER=11080"}, {"driver", "11.8", "12"});
}

TEST_F(CudaVersions, ACardNewerThanNvrtcGetsPtx) {
  const auto calls_for = [&](const std::string& architecture) {
    expect_quiet(run({"OPX_FAKE_CUDA_ARCH=" + architecture, "OPX_CACHE_DIR=" + path("cache"),
                      "OPX_FAKE_CUDA_LOG=" + path(architecture)},
                     {"six"}),
                 "6\n");
    return read(architecture);
  };
  EXPECT_THAT(calls_for("80"), AllOf(HasSubstr("nvrtcGetCUBIN"), Not(HasSubstr("nvrtcGetPTX"))));
  EXPECT_THAT(calls_for("990"), AllOf(HasSubstr("nvrtcGetPTX"), Not(HasSubstr("nvrtcGetCUBIN"))));
}

class CudaKernelCache : public WithProgramOnGpu {
 protected:
  /// Runs a few kernels, twice each, and gives how many weren't on the disk.
  [[nodiscard]] std::int64_t compiles(Strings variables = {}, const std::string& report = "r.json") const {
    variables.insert(variables.end(), {"OPX_CACHE_DIR=" + path("cache"), report_to(report)});
    expect_quiet(run(variables, {"six", "six"}), "6\n6\n");
    const Json caches = read_report(report).at("caches");
    const Json files = rows_like(caches, {{"name", "cuda_kernel_files"}});
    EXPECT_EQ(total(files, "hits") + total(files, "misses"),
              total(rows_like(caches, {{"name", "cuda_kernels"}}), "misses"));
    return total(files, "misses");
  }

  [[nodiscard]] std::vector<fs::path> files_in(const std::string& cache = "cache") const {
    std::error_code absent;
    return {fs::directory_iterator(path(cache + "/kernels"), absent), {}};
  }

  /// An empty cache gets a file for each compile.
  void expect_filled(const std::string& cache, const Strings& variables = {}) const {
    const std::int64_t compiled = compiles(variables);
    EXPECT_GE(compiled, 2);
    EXPECT_EQ(std::ssize(files_in(cache)), compiled);
  }
};

TEST_F(CudaKernelCache, IsMadeWhereItIsMissingAndServesTheNextProcess) {
  const std::string variable = "OPX_CACHE_DIR=" + path("not/yet/there");
  expect_filled("not/yet/there", {variable});
  EXPECT_EQ(compiles({variable}), 0);
  for (const fs::path& file : files_in("not/yet/there")) EXPECT_EQ(file.extension(), ".kernel");
}

TEST_F(CudaKernelCache, LiesWithTheUsersOtherCachesByDefault) {
  const std::string home = "HOME=" + path("home");
  expect_filled("xdg/opx", {"OPX_CACHE_DIR", "XDG_CACHE_HOME=" + path("xdg"), home});
  expect_filled("home/.cache/opx", {"OPX_CACHE_DIR", "XDG_CACHE_HOME", home});
}

TEST_F(CudaKernelCache, MendsADamagedFile) {
  const auto flip_byte = [](const fs::path& file, std::uintmax_t place) {
    std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = stream.seekg(place).get();
    stream.seekp(place).put(static_cast<char>(byte ^ 1));
  };
  expect_filled("cache");
  const fs::path file = files_in().at(0);
  const fs::path other = files_in().at(1);
  const std::vector<std::pair<const char*, std::function<void()>>> damages{
      {"emptied", [&] { fs::resize_file(file, 0); }},
      {"cut short", [&] { fs::resize_file(file, fs::file_size(file) - 1); }},
      {"a bit of its start", [&] { flip_byte(file, 0); }},
      {"a bit of its code", [&] { flip_byte(file, fs::file_size(file) / 2); }},
      {"another kernel's", [&] { fs::copy_file(other, file, fs::copy_options::overwrite_existing); }}};
  for (const auto& [name, damage] : damages) {
    damage();
    EXPECT_EQ(compiles(), 1) << name;
    EXPECT_EQ(compiles(), 0) << name;
  }
}

// Permissions wouldn't stop root, but nobody can write under a plain file, or put a file in a folder's place.
TEST_F(CudaKernelCache, ThatCannotBeWrittenCostsOnlyACompile) {
  std::ofstream(path("file")) << "not a folder";
  EXPECT_GE(compiles({"OPX_CACHE_DIR=" + path("file/cache")}), 2);

  expect_filled("cache");
  const std::vector<fs::path> files = files_in();
  fs::remove(files.at(0));
  fs::create_directories(files[0] / "in the way");
  EXPECT_EQ(compiles(), 1);
  EXPECT_THAT(files_in(), testing::UnorderedElementsAreArray(files)) << "a temporary file was left";
}

TEST_F(CudaKernelCache, IsFilledBySeveralProcessesAtOnce) {
  std::atomic<std::int64_t> compiled = 0;
  run_threads(3, [&](int child) { compiled += compiles({}, std::to_string(child) + ".json"); });
  EXPECT_GE(compiled, 2);
  for (const fs::path& file : files_in()) EXPECT_EQ(file.extension(), ".kernel");
  EXPECT_EQ(compiles(), 0);
}

TEST_F(CudaKernelCache, KeepsTheKernelsOfEachArchitectureApart) {
  if (!gpu_is_fake()) GTEST_SKIP() << "Only the fake CUDA can be of any architecture.";
  expect_filled("cache", {"OPX_FAKE_CUDA_ARCH=80"});
  const std::int64_t kernels = std::ssize(files_in());
  EXPECT_EQ(compiles({"OPX_FAKE_CUDA_ARCH=90"}), kernels);
  EXPECT_EQ(compiles({"OPX_FAKE_CUDA_ARCH=80"}), 0);
}

}  // namespace
}  // namespace opx_test
