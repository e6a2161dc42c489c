#include "io/npy/zip.hpp"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <tuple>

#include "io/formats.hpp"
#include "io/nd4j/nd4j.hpp"
#include "io/npy/header.hpp"
#include "io/npy/zip_extent.hpp"
#include "support/file_progress.hpp"

namespace opx::io {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using MemberStream = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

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

/// Returns null on failure. The caller keeps its own reference to the source.
Archive open_archive(const ZipSource& source, int flags, ZipError& error) {
  Archive archive(source ? zip_open_from_source(source.get(), flags, &error) : nullptr, zip_discard);
  if (archive) zip_source_keep(source.get());
  return archive;
}

void check_is_one_archive(InputFile& file, std::string_view bytes, const FileCall& call) {
  std::ifstream stream(file.regular_path(), std::ios::binary);
  const auto read_at = [&](std::uint64_t offset, std::uint64_t count) {
    if (!bytes.empty()) return std::string(bytes.substr(offset, count));
    std::string piece(count, '\0');
    stream.seekg(static_cast<std::streamoff>(offset)).read(piece.data(), static_cast<std::streamsize>(count));
    piece.resize(static_cast<std::size_t>(stream.gcount()));
    return piece;
  };
  if (is_one_whole_zip(read_at, file.available(std::string_view::npos))) return;
  call.refuse(
      "it holds several zip archives end to end, or other data beside one. Save all the arrays in one call.");
}

/// Whether the member is a folder, or macOS's metadata for another member.
bool holds_nothing(const std::filesystem::path& member) {
  return !member.has_filename() || member.filename().string().starts_with("._");
}

bool holds_array(zip_t* archive, const zip_stat_t& entry) {
  const std::string_view name = entry.name;
  const std::optional<FileFormat> format = FileName(name).format;
  // Many other files end in .bin, and raw elements don't say what they are.
  if (format && format != FileFormat::nd4j && format != FileFormat::raw) return true;
  if (name == "coefficients.bin" || name == "updaterState.bin") return true;
  const MemberStream stream(zip_fopen_index(archive, entry.index, 0), zip_fclose);
  std::string start(512, '\0');
  const zip_int64_t size = stream ? zip_fread(stream.get(), start.data(), start.size()) : 0;
  start.resize(static_cast<std::size_t>(std::max<zip_int64_t>(size, 0)));
  return start.starts_with(npy_magic) || looks_like_nd4j(start);
}

/// A member's name without the extensions of its format and its compression.
std::string array_name(std::filesystem::path member) {
  const FileName parts(member);
  if (parts.packer) member.replace_extension();
  if (parts.format) member.replace_extension();
  return member;
}

/// Of the `total` bytes of the archive's members, `done` come before this one.
void read_member(zip_t* archive, const zip_stat_t& entry, std::size_t done, std::size_t total,
                 Reading& reading) {
  const FileCall& call = reading.call;
  reading.limit.spend(entry.size, call);
  const MemberStream stream(zip_fopen_index(archive, entry.index, 0), zip_fclose);
  if (!stream) refuse_archive(zip_get_error(archive), call);
  zip_uint64_t left = entry.size;
  const auto fetch = [&](char* destination, std::size_t count) {
    note_file_progress("reading", done + entry.size - left, total);
    const zip_int64_t fetched = zip_fread(stream.get(), destination, std::min(count, file_progress_step));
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
  if (reading.depth == 1) reading.limit.earn_all(file.available(std::string_view::npos));
  ZipError error;
  const ZipSource source(bytes.empty() ? zip_source_file_create(file.regular_path().c_str(), 0, -1, &error)
                                       : zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error),
                         zip_source_free);
  const Archive archive = open_archive(source, ZIP_RDONLY, error);
  if (!archive) refuse_archive(&error, whole);
  check_is_one_archive(file, bytes, whole);

  const Container outer = reading.container;
  std::vector<zip_stat_t> entries;
  std::vector<std::string> names;
  std::vector<std::string> skipped;
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(archive.get(), 0));
  for (zip_uint64_t index = 0; index < count; ++index) {
    zip_stat_t entry{};
    if (zip_stat_index(archive.get(), index, 0, &entry) != 0)
      refuse_archive(zip_get_error(archive.get()), whole);
    if (holds_nothing(entry.name)) continue;
    if (holds_array(archive.get(), entry)) {
      entries.push_back(entry);
      names.push_back((outer.member.empty() ? "" : outer.member + '/') + array_name(entry.name));
    } else {
      skipped.emplace_back(entry.name);
    }
  }
  if (entries.empty() && count > 0) {
    whole.refuse(
        "the file is a zip archive, but no .npz or DL4J model. If it is a spreadsheet, save it as CSV.");
  }
  reading.check_choice(names);
  if (!skipped.empty() && reading.options.name.empty())
    reading.warn(fmt::format("members of no format that opx knows are skipped: {}.", excerpts(skipped)));

  std::size_t total = 0;
  for (const zip_stat_t& entry : entries) total += entry.size;
  for (std::size_t i = 0, done = 0; i < entries.size(); done += entries[i++].size) {
    if (!reading.wants_member(names[i])) continue;
    reading.container = {names[i]};
    reading.call.asked = fmt::format("{}, member {},", whole.asked, excerpt(entries[i].name));
    read_member(archive.get(), entries[i], done, total, reading);
  }
  reading.container = outer;
  reading.call = whole;
}

Output write_zip(const std::vector<std::pair<std::string, Output>>& members, bool deflates,
                 const FileCall& call) {
  // libzip would write no bytes at all for an empty archive.
  if (members.empty()) return Output::of("PK\x05\x06" + std::string(18, '\0'));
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
      // libzip only reads the fragments, so the cast is safe.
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
  const auto note_share = [](zip_t* /*archive*/, double share, void* /*state*/) {
    note_file_progress("packing", static_cast<std::size_t>(100 * share), 100);
  };
  zip_register_progress_callback_with_state(zip, 0.01, note_share, nullptr, nullptr);
  if (zip_close(zip) != 0) require(false, zip_get_error(zip));
  std::ignore = archive.release();  // Closing has freed it.

  zip_stat_t made{};
  require(zip_source_stat(memory.get(), &made) == 0 && zip_source_open(memory.get()) == 0,
          zip_source_error(memory.get()));
  std::string bytes(made.size, '\0');
  require(std::cmp_equal(zip_source_read(memory.get(), bytes.data(), made.size), made.size),
          zip_source_error(memory.get()));
  return Output::of(std::move(bytes));
}

}  // namespace opx::io
