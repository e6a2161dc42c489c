#include <fmt/format.h>

#include "executioner/device/devices.hpp"
#include "opx/config.hpp"

namespace opx {

std::string info() {
  std::string text =
      fmt::format("opx      {}\ncpu      {}\nthreads  {}\n", OPX_VERSION, cpu::description(), threads());
  if (const auto problem = device_problem(Device::cuda(), true)) {
    text += fmt::format("cuda     {}\n", *problem);
  } else {
    for (int index = 0; index < gpu_backend().device_count(); ++index) {
      const Device gpu = Device::cuda(index);
      const std::optional<std::string> own_problem = device_problem(gpu, true);
      text += fmt::format("{:<9}{}\n", to_string(gpu),
                          own_problem ? *own_problem : gpu_backend().description(gpu));
    }
  }
  return text + fmt::format("device   {}\ndtype    {}\nmode     {}\n", to_string(default_device()),
                            to_string(default_dtype()), to_string(mode()));
}

}  // namespace opx
