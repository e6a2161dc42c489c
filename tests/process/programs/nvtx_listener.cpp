// NVTX_INJECTION64_PATH loads this module in place of Nsight. It prints each range as it begins and ends.

#include <nvtx3/nvToolsExt.h>

#include <cstdio>

namespace {

int push_name(const char* name) { return std::printf("push %s\n", name); }
int push(const nvtxEventAttributes_t* range) { return push_name(range->message.ascii); }
int pop() { return std::printf("pop\n"); }
int push_in_domain(nvtxDomainHandle_t /*domain*/, const nvtxEventAttributes_t* range) { return push(range); }
int pop_in_domain(nvtxDomainHandle_t /*domain*/) { return pop(); }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the name that NVTX looks up.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* const callbacks =
      static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  const auto listen = [&](NvtxCallbackModule module, int event, auto* listener) {
    NvtxFunctionTable table = nullptr;
    unsigned size = 0;
    callbacks->GetModuleFunctionTable(module, &table, &size);
    *table[event] = reinterpret_cast<NvtxFunctionPointer>(listener);
  };
  listen(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, push_name);
  listen(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushEx, push);
  listen(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, pop);
  listen(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx, push_in_domain);
  listen(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePop, pop_in_domain);
  return 1;
}
