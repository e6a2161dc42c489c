#include "executioner/panic/op_history.hpp"

#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "support/lasting_text.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

struct AllOrigins {
  std::mutex mutex;
  /// The keys hold the addresses that `lasting_text` gives.
  std::map<std::tuple<Origin::Kind, const char*, const char*, int>, Origin> all;
  std::map<std::array<const Origin*, 2>, Origin> pairs;
};

const LockedAcrossFork<AllOrigins> origins_fork_lock;

class OpHistory {
 public:
  /// Returns the site's origin and its count of calls.
  HistoryEntry& at(Origin::Kind kind, const char* name, const char* file, int line) {
    const Key key{name, file, line, kind};
    Known::value_type*& cached =
        cache_[std::uint64_t{Hash()(key)} * 0x9E3779B97F4A7C15U >> (64 - cache_bits)];
    if (cached == nullptr || cached->first != key) [[unlikely]]
      cached = &find_or_add(kind, name, file, line);
    return cached->second;
  }

  const HistoryEntry& add(const char* name, const char* file, int line) {
    HistoryEntry& step = at(Origin::Kind::op, name, file, line);
    ++step.number;
    if (step.op != back(0)) recent_[++count_ % recent_.size()] = step.op;
    return step;
  }
  /// Step 0 is the latest.
  [[nodiscard]] const Origin* back(std::size_t steps) const {
    return recent_[(count_ - steps) % recent_.size()];
  }

 private:
  /// Texts are keyed by address, so that a lookup compares no strings.
  struct Key {
    const char* name;
    const char* file;
    int line;
    Origin::Kind kind;

    friend bool operator==(const Key&, const Key&) = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept {
      return reinterpret_cast<std::uintptr_t>(key.name) * 31 + reinterpret_cast<std::uintptr_t>(key.file) +
             static_cast<std::size_t>(key.line) * 8191;
    }
  };

  using Known = std::unordered_map<Key, HistoryEntry, Hash>;

  static constexpr unsigned cache_bits = 9;

  [[gnu::noinline]] Known::value_type& find_or_add(Origin::Kind kind, const char* name, const char* file,
                                                   int line) {
    Known::value_type& entry = *known_.try_emplace({name, file, line, kind}).first;
    if (entry.second.op == nullptr) entry.second.op = shared_origin(kind, name, {file, line});
    return entry;
  }

  static const Origin* shared_origin(Origin::Kind kind, const char* name, const Site& site) {
    const Origin origin{kind, lasting_text(name), {lasting_text(site.file), site.line, ""}};
    auto& origins = process_wide<AllOrigins>();
    const std::lock_guard lock(origins.mutex);
    return &origins.all.try_emplace({kind, origin.name, origin.site.file, site.line}, origin).first->second;
  }

  Known known_;
  /// It spares most calls the map's division.
  std::array<Known::value_type*, std::size_t{1} << cache_bits> cache_{};
  std::array<const Origin*, 8> recent_{};
  std::size_t count_ = 0;
};

}  // namespace

const Origin* origin_at(Origin::Kind kind, const char* name, const Site& site) {
  return PerThread<OpHistory>::get().at(kind, name, site.file, site.line).op;
}

const Origin* either_origin(const Origin* latest, const Origin* other) {
  auto& origins = process_wide<AllOrigins>();
  const std::lock_guard lock(origins.mutex);
  const Origin either{.kind = Origin::Kind::either, .candidates = {latest, other}};
  return &origins.pairs.try_emplace(either.candidates, either).first->second;
}

HistoryEntry add_to_op_history(const Call& call) {
  return PerThread<OpHistory>::get().add(call.op->name, call.site.file, call.site.line);
}

[[gnu::flatten]] void count_in_op_history(const char* name, const char* file, int line) {
  PerThread<OpHistory>::get().add(name, file, line);
}

PanicContext context_of(HistoryEntry latest, CallStack stack) {
  PanicContext context{latest, {}, open_regions(), std::move(stack)};
  for (std::size_t i = 0; i < context.earlier.size(); ++i)
    context.earlier[i] = PerThread<OpHistory>::get().back(i + 1);
  return context;
}

}  // namespace opx
