#include "io/npy/zip.hpp"

#include <fmt/core.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>

#include "support/ascii.hpp"

namespace opx::io {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

struct ZipError : zip_error_t {
  ZipError() : zip_error_t{} { zip_error_init(this); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

[[noreturn]] void refuse_archive(zip_error_t* error, const FileCall& call) {
  call.refuse(fmt::format("the zip archive can't be read: {}. It may be cut short: copy or save it again.",
                          zip_error_strerror(error)));
}

/// Null if it fails. The source stays the caller's too.
Archive open_archive(const ZipSource& source, int flags, ZipError& error) {
  Archive archive(source ? zip_open_from_source(source.get(), flags, &error) : nullptr, zip_discard);
  if (archive) zip_source_keep(source.get());
  return archive;
}

bool holds_array(const std::filesystem::path& member) {
  constexpr std::array extensions{".npy", ".csv", ".tsv", ".pb"};
  if (member.filename().string().starts_with("._")) return false;  // macOS's notes on another member.
  return member == "coefficients.bin" || member == "updaterState.bin" ||
         std::ranges::find(extensions, lower_case(member.extension().string())) != extensions.end();
}

void read_member(zip_t* archive, const zip_stat_t& entry, Reading& reading) {
  const FileCall& call = reading.call;
  reading.limit.spend(entry.size, call);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream(zip_fopen_index(archive, entry.index, 0),
                                                                  zip_fclose);
  if (!stream) refuse_archive(zip_get_error(archive), call);
  zip_uint64_t left = entry.size;
  const auto fetch = [&](char* destination, std::size_t count) {
    constexpr std::size_t most = std::size_t{1} << 30U;
    const zip_int64_t fetched = zip_fread(stream.get(), destination, std::min(count, most));
    if (fetched < 0) refuse_archive(zip_file_get_error(stream.get()), call);
    if (std::cmp_greater(fetched, left)) call.refuse("it is longer than the archive says. Save that again.");
    left -= static_cast<zip_uint64_t>(fetched);
    return static_cast<std::size_t>(fetched);
  };
  InputFile member(fetch, entry.size);
  read_file(member, entry.name, reading);
  member.drain();
}

}  // namespace

void read_zip(InputFile& file, Reading& reading) {
  const FileCall whole = reading.call;
  const std::string_view bytes = file.regular_path().empty() ? file.peek_all() : "";
  if (reading.depth == 1) reading.limit.earn(file.available(std::string_view::npos));
  ZipError error;
  const ZipSource source(bytes.empty() ? zip_source_file_create(file.regular_path().c_str(), 0, -1, &error)
                                       : zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error),
                         zip_source_free);
  const Archive archive = open_archive(source, ZIP_RDONLY, error);
  if (!archive) refuse_archive(&error, whole);

  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive.get(), 0));
  bool has_array = count == 0;
  for (zip_uint64_t index = 0; index < count && !reading.is_done(); ++index) {
    zip_stat_t entry{};
    if (zip_stat_index(archive.get(), index, 0, &entry) != 0)
      refuse_archive(zip_get_error(archive.get()), whole);
    const std::string_view name = entry.name;
    if (!holds_array(name)) continue;
    has_array = true;
    const std::string stem(name.substr(0, name.rfind('.')));
    if (!reading.wants(stem)) continue;
    reading.member = stem;
    reading.call.asked = fmt::format("{}, member {},", whole.asked, excerpt(name));
    read_member(archive.get(), entry, reading);
    reading.call = whole;
  }
  if (!has_array) {
    whole.refuse(
        "the file is a zip archive, but no .npz or DL4J model. If it is a spreadsheet, save it as CSV.");
  }
}

Output write_zip(const std::vector<std::pair<std::string, Output>>& members, bool deflates,
                 const FileCall& call) {
  Output output;
  if (members.empty()) {
    output.add("PK\x05\x06" + std::string(18, '\0'));  // libzip would write nothing at all.
    return output;
  }
  ZipError error;
  const auto require = [&](bool succeeded, zip_error_t* cause) {
    if (!succeeded)
      call.refuse(
          fmt::format("the archive can't be made: {}. Save fewer arrays in it.", zip_error_strerror(cause)));
  };
  const ZipSource memory(zip_source_buffer_create(nullptr, 0, 0, &error), zip_source_free);
  Archive archive = open_archive(memory, ZIP_TRUNCATE, error);
  require(archive != nullptr, &error);
  zip_t* const zip = archive.get();
  for (const auto& [name, contents] : members) {
    std::vector<zip_buffer_fragment_t> fragments;
    for (const std::string_view part : contents.parts()) {
      // They are only read.
      if (!part.empty())
        fragments.push_back({reinterpret_cast<zip_uint8_t*>(const_cast<char*>(part.data())), part.size()});
    }
    ZipSource source(zip_source_buffer_fragment(zip, fragments.data(), fragments.size(), 0), zip_source_free);
    const zip_int64_t index = source ? zip_file_add(zip, name.c_str(), source.get(), ZIP_FL_ENC_UTF_8) : -1;
    require(index >= 0, zip_get_error(zip));
    zip_source_keep(source.get());
    // As in NumPy, the date is the format's first, so that equal arrays give equal files.
    constexpr zip_uint16_t first_day = 0x21;
    constexpr zip_uint32_t usual_level = 6;
    const auto place = static_cast<zip_uint64_t>(index);
    require(
        zip_file_set_dostime(zip, place, 0, first_day, 0) == 0 &&
            zip_set_file_compression(zip, place, deflates ? ZIP_CM_DEFLATE : ZIP_CM_STORE, usual_level) == 0,
        zip_get_error(zip));
  }
  if (zip_close(zip) != 0) require(false, zip_get_error(zip));
  std::ignore = archive.release();  // Closing has freed it.

  zip_stat_t made{};
  require(zip_source_stat(memory.get(), &made) == 0 && zip_source_open(memory.get()) == 0,
          zip_source_error(memory.get()));
  std::string bytes(made.size, '\0');
  require(std::cmp_equal(zip_source_read(memory.get(), bytes.data(), made.size), made.size),
          zip_source_error(memory.get()));
  output.add(std::move(bytes));
  return output;
}

}  // namespace opx::io
