#include "backends/cuda/runtime/compile/kernel_files.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <fstream>

namespace opx::cuda {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

class KernelFolder : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  const fs::path folder_ = fs::temp_directory_path() / ("opx-kernel-files-" + std::to_string(getpid()));
  /// The file is named for the FNV-1a hash of "a recipe".
  const fs::path file_ = folder_ / "dc6fb4500edf2852.kernel";
  const KernelFiles files_{folder_};
};

TEST_F(KernelFolder, OpensAFileOfVersion1) {
  fs::copy_file(OPX_SOURCE_DIR "/tests/formats/kernel-v1.kernel", file_);
  EXPECT_EQ(files_.read("a recipe"), "an image\nof two lines\0and a zero"s);
  EXPECT_EQ(files_.read("another recipe"), std::nullopt);
}

TEST_F(KernelFolder, NoticesAnyChangedByteAndAnyCut) {
  files_.write("a recipe", "the image");
  std::string whole;
  std::getline(std::ifstream(file_), whole, '\0');
  ASSERT_TRUE(whole.ends_with("the image"));
  for (std::size_t place = 0; place < whole.size(); ++place) {
    std::string changed = whole;
    changed[place] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, place)}) {
      std::ofstream(file_) << damaged;
      EXPECT_EQ(files_.read("a recipe"), std::nullopt) << damaged;
    }
  }
}

TEST_F(KernelFolder, ReplacesAPipeWithoutOpeningIt) {
  ASSERT_EQ(mkfifo(file_.c_str(), 0600), 0);
  EXPECT_EQ(files_.read("a recipe"), std::nullopt);
  files_.write("a recipe", "the image");
  EXPECT_EQ(files_.read("a recipe"), "the image");
}

TEST_F(KernelFolder, DropsItsOldestFilesPastTheLimitAndNoOthers) {
  const KernelFiles small(folder_, 2500);
  const std::string image(1000, 'x');
  std::ofstream(folder_ / "notes.txt") << std::string(5000, 'x');
  small.write("a recipe", image);
  fs::last_write_time(file_, fs::last_write_time(file_) - std::chrono::hours(1));
  small.write("second", image);
  EXPECT_EQ(small.read("a recipe"), image);
  small.write("third", image);
  EXPECT_EQ(small.read("a recipe"), std::nullopt);
  EXPECT_EQ(small.read("second"), image);
  EXPECT_EQ(small.read("third"), image);
  EXPECT_TRUE(fs::exists(folder_ / "notes.txt"));
}

}  // namespace
}  // namespace opx::cuda
