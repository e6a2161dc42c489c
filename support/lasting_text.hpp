#pragma once

namespace opx {

/// A copy of a literal that lasts as long as the process, since the plug-in that holds the literal may be
/// unloaded. Equal texts give one address. It takes a lock only for an address that is new to the thread.
const char* lasting_text(const char* literal);

}  // namespace opx
