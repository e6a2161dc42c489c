// Buffers that hold a payload until their elements are needed.

#include "io/codecs/compressed.hpp"

#include <mutex>

#include "array/state.hpp"
#include "executioner/ancestry.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/profiling/observer.hpp"
#include "executioner/device/residence.hpp"
#include "io/elements.hpp"
#include "opx/workspace.hpp"

namespace opx {
namespace {

using io::Payload;

/// As a vector on the CPU, in ordinary memory.
Array decompressed(const Payload& payload, const Site& site) {
  const NoWorkspaceScope unattached;
  const HostTimer timer;
  const io::FileCall call{"decompress", site};
  Array elements = io::host_array(payload.dtype, {payload.count}, call);
  io::run_decompress(payload.codec, payload.bytes, elements, call);
  timer.record_codec("decompress", site, payload.bytes.size() + io::bytes_of(elements).size());
  return elements;
}

class CompressedBuffer final : public Buffer {
 public:
  explicit CompressedBuffer(std::shared_ptr<const Payload> payload)
      : Buffer(nullptr, Device::cpu()), payload_(std::move(payload)) {
    is_packed = true;
  }

  /// Null once it has its elements.
  static std::shared_ptr<const Payload> payload_of(const Array& x) {
    Buffer& buffer = *state_of(x).buffer;
    if (!buffer.is_packed) return nullptr;
    auto& compressed = static_cast<CompressedBuffer&>(buffer);
    const std::lock_guard lock(compressed.mutex_);
    return compressed.payload_;
  }

  bool unpack(const Site& site) override {
    const std::lock_guard lock(mutex_);
    if (!payload_) return false;
    elements_ = decompressed(*payload_, site);
    set_address(state_of(elements_).address());
    payload_.reset();
    return true;
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<const Payload> payload_;
  Array elements_;
};

}  // namespace

std::shared_ptr<const Payload> io::whole_payload(const Array& x) {
  std::shared_ptr<const Payload> payload = CompressedBuffer::payload_of(x);
  const bool is_dense = layout_of(x).dense_c || layout_of(x.transpose()).dense_c;
  return payload && is_dense && x.size() == payload->count && x.dtype() == payload->dtype ? payload : nullptr;
}

Array io::compress_for(const FileCall& call, const Array& x, std::string_view codec,
                       const CompressOptions& options) {
  const Codec& chosen = codec_named<ConfigError>(codec, call);
  if (state_for(call.asked, x, call.site).dtype == DType::utf8)
    refuse<DTypeError>(call.asked, call.site, "codecs take only numbers. Save text in a .npy.zst file.");
  const Array dense = dense_on_host(x, call);
  const HostTimer timer;
  const ArrayState& state = state_of(dense);
  const Array elements = make_array(state.buffer, state.dtype, dense_layout({x.size()}, Order::c),
                                    state.offset, {.device = Device::cpu(), .read_only = true});
  auto payload = std::make_shared<Payload>(
      Payload{chosen, run_compress(chosen, elements, options, call), x.dtype(), x.size()});
  payload->bytes.shrink_to_fit();
  timer.record_codec("compress", call.site, bytes_of(elements).size() + payload->bytes.size());

  auto buffer = std::make_shared<CompressedBuffer>(std::move(payload));
  buffer->account(x.size() * size_of(x.dtype()), nullptr);
  // Its elements will be in the host's memory, so a GPU has to stage them.
  Array packed = make_array(std::move(buffer), x.dtype(),
                            dense_layout(x.shape(), state.layout.dense_c ? Order::c : Order::f), 0,
                            {.device = x.device(), .roams = !is_cpu(x.device()), .guarded = true});
  begin_story(packed, Origin::Kind::entry, "compress", call.site);
  return packed;
}

Array compress(const Array& x, std::string_view codec, const CompressOptions& options, Site site) {
  return io::compress_for({fmt::format("compress({}, {})", describe(x), io::excerpt(codec)), site}, x, codec,
                          options);
}

Array decompress(const Array& x, Site site) {
  const ArrayState& state = state_for("decompress", x, site);
  const std::shared_ptr<const Payload> payload = CompressedBuffer::payload_of(x);
  if (!payload) return x;
  const NoWorkspaceScope unattached;
  Array plain = make_array(state_of(decompressed(*payload, site)).buffer, state.dtype, state.layout,
                           state.offset, {Device::cpu()});
  if (!io::whole_payload(x)) plain = plain.copy(Order::c, site);
  return settle(with_story_of(x, std::move(plain)), state.device, "decompress", site);
}

std::optional<Compression> compression(const Array& x) {
  const std::shared_ptr<const Payload> payload = CompressedBuffer::payload_of(x);
  if (!payload) return std::nullopt;
  return Compression{payload->codec.name, std::ssize(payload->bytes)};
}

}  // namespace opx
