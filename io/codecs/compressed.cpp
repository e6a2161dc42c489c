// A compressed buffer holds a payload until its elements are needed.

#include "io/codecs/compressed.hpp"

#include <pthread.h>

#include <atomic>
#include <mutex>

#include "array/state.hpp"
#include "executioner/config/settings.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/options/by_name.hpp"
#include "executioner/panic/provenance.hpp"
#include "executioner/profiling/listeners.hpp"
#include "executioner/profiling/observer.hpp"
#include "io/elements.hpp"
#include "ops/encoding/lossy_check.hpp"
#include "opx/comparison.hpp"
#include "opx/reduce.hpp"
#include "opx/selection.hpp"
#include "opx/workspace.hpp"
#include "support/process/float_mode.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

using io::Payload;

/// Returns the elements as a vector on the CPU, outside any workspace.
Array decompressed(const Payload& payload, const Site& site) {
  const NoWorkspaceScope unattached;
  const HostTimer timer;
  const io::FileCall call{"decompress", site};
  Array elements = io::host_array(payload.dtype, {payload.count}, call);
  io::run_decompress(payload.codec, payload.bytes, elements, call);
  timer.record_codec("decompress", site, payload.bytes.size() + io::bytes_of(elements).size());
  return elements;
}

/// Guards the payloads and elements of all compressed buffers. No codec runs under it.
struct PayloadLock {
  std::mutex mutex;
};

const LockedAcrossFork<PayloadLock> payload_fork_lock;

/// This number is higher in a forked child than in any of its ancestors.
std::atomic<int> process_number{1};
[[maybe_unused]] const int numbering_child_handler =
    pthread_atfork(nullptr, nullptr, [] { ++process_number; });

class CompressedBuffer final : public Buffer {
 public:
  explicit CompressedBuffer(std::shared_ptr<const Payload> payload)
      : Buffer(nullptr, Device::cpu()), payload_(std::move(payload)) {
    is_packed = true;
  }

  /// Returns null unless x's buffer is still compressed.
  static std::shared_ptr<const Payload> payload_of(const Array& x) {
    Buffer& buffer = *state_of(x).buffer;
    return buffer.is_packed ? static_cast<CompressedBuffer&>(buffer).payload() : nullptr;
  }

  bool unpack(const Site& site) override {
    if (!claim()) return false;
    try {
      // A forked child has no payload left if its parent's thread was nearly done at the fork.
      if (const std::shared_ptr<const Payload> packed = payload()) {
        Array elements = decompressed(*packed, site);
        const std::lock_guard lock(process_wide<PayloadLock>().mutex);
        elements_ = std::move(elements);
        set_address(state_of(elements_).address());
        payload_.reset();
      }
    } catch (...) {
      release(unclaimed);
      throw;
    }
    release(unpacked);
    return true;
  }

 private:
  static constexpr int unclaimed = 0;
  static constexpr int unpacked = -1;

  [[nodiscard]] std::shared_ptr<const Payload> payload() const {
    const std::lock_guard lock(process_wide<PayloadLock>().mutex);
    return payload_;
  }

  /// Whether this thread is to decompress. It waits for another thread of this process, but takes over from
  /// one of a parent's, which a forked child doesn't have.
  bool claim() {
    for (int seen = claimant_; seen != unpacked; seen = claimant_) {
      if (seen == process_number) {
        claimant_.wait(seen);
      } else if (claimant_.compare_exchange_strong(seen, process_number)) {
        return true;
      }
    }
    return false;
  }

  void release(int state) {
    claimant_ = state;
    claimant_.notify_all();
  }

  /// One of the two constants, or the number of the process in which a thread is decompressing.
  std::atomic<int> claimant_{unclaimed};
  std::shared_ptr<const Payload> payload_;
  Array elements_;
};

Array compress_by_name(const Array& x, const std::string& codec, const CompressOptions& options, Site site) {
  return compress(x, codec, options, site);
}

constexpr std::array compression_rows{Op{.name = "compress",
                                         .op_class = OpClass::encoding,
                                         .dtypes = dtypes::storable,
                                         .argument = "codec",
                                         .by_name = calling<compress_by_name>,
                                         .summary = "A compressed copy"}};

const OpFamily compression_family(compression_rows);

/// Panics where x, which is dense, would come back from the payload with other NaNs or Infs than it has.
void check_round_trip(const Call& call, OptionsRef options, const Payload& payload) {
  const Array& x = *call.inputs[0].array;
  const NoWorkspaceScope unattached;
  Array dropped;
  Array made;
  {
    const ModeScope unobserved(Mode::disabled);
    Array back;
    try {
      back = make_view(decompressed(payload, call.site), layout_of(x));
    } catch (const FormatError&) {
      return;  // The array's first use reports the error, as in any other mode.
    }
    dropped = where(isfinite(back, {}, call.site), x, 0, {}, call.site);
    if (all(isfinite(dropped, {}, call.site), {}, call.site).item<bool>(call.site)) dropped = Array();
    made = where(isfinite(x, {}, call.site), back, 0, {}, call.site);
  }
  const std::string codec = "the codec " + payload.codec.name;
  if (dropped.has_value()) check_dropped(call, options, codec + " turns a NaN or Inf into a number", dropped);
  check_made(call, options, codec + " can't hold this value", made);
}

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
    call.refuse<DTypeError>("codecs take only numbers. Save text in a .npy.zst file.");
  const OptionsRef all_options(options, chosen.name);
  const Op& op = row(compression_rows, "compress");
  if (records(mode()) && has_listeners)
    tell_listeners({.call = {&op, call.site, {x}}, .device = x.device(), .options = all_options});
  const Array dense = dense_on_host(x, call);
  const HostTimer timer;
  const ArrayState& state = state_of(dense);
  const Array elements =
      make_array(state.buffer, state.dtype, dense_layout({x.size()}, Order::c), state.offset,
                 {.device = Device::cpu(), .read_only = true, .guarded = state.guarded});
  auto payload = std::make_shared<Payload>(
      Payload{chosen, run_compress(chosen, elements, options, call), x.dtype(), x.size()});
  payload->bytes.shrink_to_fit();
  timer.record_codec("compress", call.site, bytes_of(elements).size() + payload->bytes.size());
  if (has_any(mode(), Mode::any_panic) && dtypes::inexact.has(x.dtype()) && !is_lossless(chosen))
    check_round_trip({&op, call.site, {dense}}, all_options, *payload);

  auto buffer = std::make_shared<CompressedBuffer>(std::move(payload));
  buffer->account(x.size() * size_of(x.dtype()), nullptr);
  // Its elements will be in the host's memory, so a GPU has to stage them.
  Array packed = make_array(std::move(buffer), x.dtype(),
                            dense_layout(x.shape(), state.layout.dense_c ? Order::c : Order::f), 0,
                            {.device = x.device(), .device_agnostic = !is_cpu(x.device()), .guarded = true});
  begin_provenance(packed, Origin::Kind::entry, "compress", call.site);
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
  return settle(with_provenance_of(x, std::move(plain)), state.device, "decompress", site);
}

std::optional<Compression> compression(const Array& x) {
  const std::shared_ptr<const Payload> payload = CompressedBuffer::payload_of(x);
  if (!payload) return std::nullopt;
  return Compression{payload->codec.name, std::ssize(payload->bytes)};
}

}  // namespace opx
