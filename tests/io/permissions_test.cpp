// These tests cover the permissions of the files that opx writes, and saving through symbolic links.

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "io/file_fixture.hpp"

namespace io_tests::permissions {
namespace {

class FilePermissions : public FileTest {
 public:
  ~FilePermissions() override { umask(old_mask_); }

 private:
  mode_t old_mask_ = umask(0022);
};

unsigned mode_of(const fs::path& path) { return static_cast<unsigned>(fs::status(path).permissions()); }

TEST_F(FilePermissions, ADraftOfAPrivateFileIsPrivateWhileItIsWritten) {
  GTEST_FLAG_SET(death_test_style, "fast");
  const fs::path target = file("x.npy", "old");
  fs::permissions(target, fs::perms{0600});
  const opx::Array x = opx::zeros({10000});
  const auto die_while_saving = [&] {
    const rlimit limit{4096, 4096};
    setrlimit(RLIMIT_FSIZE, &limit);
    static_cast<void>(std::signal(SIGXFSZ, [](int) { static_cast<void>(std::raise(SIGKILL)); }));
    opx::save(target, x);
  };
  EXPECT_EXIT(die_while_saving(), testing::KilledBySignal(SIGKILL), "");
  fs::remove(target);
  const fs::directory_iterator draft(path(""));
  ASSERT_NE(draft, fs::directory_iterator());
  EXPECT_EQ(draft->file_size(), 4096U);
  EXPECT_EQ(mode_of(*draft), 0600U);
}

TEST_F(FilePermissions, ANewFileFollowsTheUmaskAndAReplacedOneKeepsItsMode) {
  opx::save(path("x.npy"), opx::ones({1}));
  EXPECT_EQ(mode_of(path("x.npy")), 0644U);
  for (const unsigned mode : {0600U, 0640U, 0666U}) {
    fs::permissions(path("x.npy"), fs::perms{mode});
    opx::save(path("x.npy"), opx::ones({1}));
    EXPECT_EQ(mode_of(path("x.npy")), mode);
  }
}

TEST_F(FilePermissions, SavingThroughADanglingLinkWritesItsTarget) {
  fs::create_directory(path("runs"));
  fs::create_symlink("runs/last.npy", path("latest.npy"));
  fs::create_symlink("7.npy", path("runs/last.npy"));
  opx::save(path("latest.npy"), opx::array<int>({7}));
  EXPECT_TRUE(fs::is_symlink(path("latest.npy")));
  EXPECT_TRUE(fs::is_symlink(path("runs/last.npy")));
  EXPECT_EQ(opx::load(path("runs/7.npy")).item<int>(), 7);

  fs::create_symlink("loop.npy", path("loop.npy"));
  EXPECT_THAT(refusal([&] { opx::save(path("loop.npy"), opx::ones({1})); }), HasSubstr("links"));
}

TEST_F(FilePermissions, OnlyItsOwnerCanReadADump) {
  opx::set_panic({.dump = path("dumps")});
  {
    const opx::ModeScope panic(opx::Mode::any_panic);
    EXPECT_THROW(opx::zeros({2}) / opx::zeros({2}), opx::Panic);
  }
  opx::set_panic({.dump = ""});
  const fs::directory_iterator dump(path("dumps"));
  ASSERT_NE(dump, fs::directory_iterator());
  EXPECT_EQ(mode_of(*dump), 0700U);
  std::vector<unsigned> modes;
  for (const fs::directory_entry& saved : fs::directory_iterator(*dump)) modes.push_back(mode_of(saved));
  EXPECT_THAT(modes, ElementsAre(0600U, 0600U, 0600U));
}

}  // namespace
}  // namespace io_tests::permissions
