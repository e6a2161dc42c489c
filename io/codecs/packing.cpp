#include "io/codecs/packing.hpp"

#include <fmt/format.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>
#include <new>
#include <span>

#include "support/file_progress.hpp"

namespace opx::io {
namespace {

/// Steps are small, since zlib counts in 32 bits and the meter must catch a decompression bomb early.
constexpr std::size_t packing_step = std::size_t{1} << 18U;
constexpr int gzip_window_bits = 16 + MAX_WBITS;

/// The buffers of one zlib or zstd call, which advances past the input read and the output written.
struct Flow {
  std::string_view input;
  std::span<char> storage;
  /// A stream is complete, and all of it has been written.
  bool is_at_end = false;
  const char* fault = nullptr;
};

class Gzip {
 public:
  explicit Gzip(bool packs) : packs_(packs) {
    const int status = packs ? deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window_bits, 8,
                                            Z_DEFAULT_STRATEGY)
                             : inflateInit2(&stream_, gzip_window_bits);
    if (status != Z_OK) throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { packs_ ? deflateEnd(&stream_) : inflateEnd(&stream_); }

  void advance(Flow& flow, bool is_last) {
    stream_.next_in = reinterpret_cast<const Bytef*>(flow.input.data());
    stream_.avail_in = static_cast<uInt>(flow.input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(flow.storage.data());
    stream_.avail_out = static_cast<uInt>(flow.storage.size());
    const int status =
        packs_ ? deflate(&stream_, is_last ? Z_FINISH : Z_NO_FLUSH) : inflate(&stream_, Z_NO_FLUSH);
    flow.input.remove_prefix(flow.input.size() - stream_.avail_in);
    flow.storage = flow.storage.last(stream_.avail_out);
    flow.is_at_end = status == Z_STREAM_END;
    if (status != Z_OK && status != Z_BUF_ERROR && !flow.is_at_end)
      flow.fault = stream_.msg != nullptr ? stream_.msg : zError(status);
    if (flow.is_at_end && !packs_) inflateReset(&stream_);  // Files may be joined end to end.
  }

 private:
  z_stream stream_{};
  bool packs_;
};

class Zstd {
 public:
  explicit Zstd(bool packs)
      : packer_(packs ? ZSTD_createCCtx() : nullptr, ZSTD_freeCCtx),
        unpacker_(packs ? nullptr : ZSTD_createDCtx(), ZSTD_freeDCtx) {
    if (!packer_ && !unpacker_) throw std::bad_alloc();
    if (packs) ZSTD_CCtx_setParameter(packer_.get(), ZSTD_c_checksumFlag, 1);
  }

  void advance(Flow& flow, bool is_last) {
    ZSTD_inBuffer input{flow.input.data(), flow.input.size(), 0};
    ZSTD_outBuffer output{flow.storage.data(), flow.storage.size(), 0};
    const std::size_t left =
        packer_ ? ZSTD_compressStream2(packer_.get(), &output, &input, is_last ? ZSTD_e_end : ZSTD_e_continue)
                : ZSTD_decompressStream(unpacker_.get(), &output, &input);
    flow.input.remove_prefix(input.pos);
    flow.storage = flow.storage.subspan(output.pos);
    flow.is_at_end = left == 0;
    if (ZSTD_isError(left) != 0) flow.fault = ZSTD_getErrorName(left);
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> packer_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> unpacker_;
};

template <class Library>
std::string pack_with(const Output& contents) {
  Library library(true);
  std::string packed;
  std::string storage(packing_step, '\0');
  const auto feed = [&](std::string_view input, bool is_last) {
    for (Flow flow{input, {}}; is_last ? !flow.is_at_end : !flow.input.empty();) {
      flow.storage = storage;
      library.advance(flow, is_last);
      if (flow.fault != nullptr) throw std::bad_alloc();  // Nothing else can fail.
      packed.append(storage, 0, storage.size() - flow.storage.size());
    }
  };
  const std::vector<std::string_view>& parts = contents.parts();
  std::size_t total = 0;
  for (const std::string_view part : parts) total += part.size();
  std::size_t done = 0;
  for (const std::string_view part : parts) {
    for (std::size_t start = 0; start < part.size(); start += packing_step) {
      note_file_progress("compressing", done + start, total);
      feed(part.substr(start, packing_step), false);
    }
    done += part.size();
  }
  feed({}, true);
  return packed;
}

template <class Library>
InputFile::Fetch unpack_with(const char* name, InputFile& packed, const FileCall& call, Meter meter) {
  return [name, &packed, &call, meter = std::move(meter), library = std::make_shared<Library>(false),
          is_at_end = false](char* destination, std::size_t count) mutable -> std::size_t {
    const std::span<char> storage(destination, std::min(count, packing_step));
    for (;;) {
      const std::string_view input = packed.peek(packing_step / 16);
      if (input.empty() && is_at_end) return 0;
      Flow flow{input, storage};
      library->advance(flow, false);
      const std::size_t taken = input.size() - flow.input.size();
      const std::size_t made = storage.size() - flow.storage.size();
      if (input.empty() && made == 0 && !flow.is_at_end) flow.fault = "it is cut short";
      if (flow.fault != nullptr)
        call.refuse(fmt::format("the {} stream is damaged: {}. Copy or save it again.", name, flow.fault));
      packed.skip(taken);
      meter(taken, made);
      is_at_end = flow.is_at_end;
      if (made > 0) return made;
    }
  };
}

}  // namespace

std::string pack(Packer packer, const Output& contents) {
  return packer == Packer::gzip ? pack_with<Gzip>(contents) : pack_with<Zstd>(contents);
}

InputFile unpack(Packer packer, InputFile& packed, const FileCall& call, Meter meter) {
  return {packer == Packer::gzip ? unpack_with<Gzip>("gzip", packed, call, std::move(meter))
                                 : unpack_with<Zstd>("zstd", packed, call, std::move(meter)),
          std::nullopt};
}

}  // namespace opx::io
