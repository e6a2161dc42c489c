#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/cuda/drivers.hpp"
#include "backends/cuda/linalg/types.hpp"
#include "backends/cuda/linalg/matrix_work.hpp"
#include "backends/plans/lapack.hpp"

namespace opx::cuda {

template <>
void throw_failure(const char* entry_point, cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_ALLOC_FAILED) throw_out_of_memory(entry_point);
  throw DeviceFault(
      fmt::format("cuSOLVER failed ({} gave status {}).", entry_point, static_cast<int>(status)));
}

namespace {

/// What a step owes the host.
struct Verdict {
  /// Of a search; see `FindArguments`.
  unsigned long long elements_left;
  int info;
};

/// Queues one call of cuSOLVER, with what goes around it.
class Factorisation {
 public:
  /// cuSOLVER may use `host_workspace` until the work is done.
  Factorisation(Submission& submission, const LinalgHandles& handles, const LapackPlan& plan,
                Verdict* verdict, std::vector<std::byte>& host_workspace)
      : submission_(submission),
        handles_(handles),
        plan_(plan),
        region_(plan.column_major_region()),
        verdict_(verdict),
        host_workspace_(host_workspace),
        a_(submission.use(region_.matrix.view, Access::read)),
        numbers_(submission.use(plan.numbers.view, Access::read)) {
    cusolver_.set_stream(handles.solver, submission.stream());
  }

  void queue() {
    switch (plan_.step) {
      case LapackStep::potrf: return potrf();
      case LapackStep::getrf: return getrf();
      case LapackStep::geqrf:
        return call(cusolver_.geqrf_workspace, cusolver_.geqrf, m_, n_, type_, a_, leading_, type_, numbers_,
                    type_);
      case LapackStep::orgqr:
        return visit_blas_dtype(plan_.dtype(), [this]<class T>(T /*type*/) { orgqr<T>(); });
      case LapackStep::gesvd: return gesvd();
      default: return syevd();
    }
  }

 private:
  /// Each routine of the generic interface has a twin that sizes its workspaces, with the same first
  /// arguments.
  template <class Sizer, class Routine, class... Values>
  void call(const Sizer& size_workspaces, const Routine& routine, Values... values) {
    size_workspaces(handles_.solver, handles_.solver_params, values..., &device_bytes_, &host_bytes_);
    call_sized(routine, values...);
  }

  template <class Routine, class... Values>
  void call_sized(const Routine& routine, Values... values) {
    host_workspace_.resize(host_bytes_);
    routine(handles_.solver, handles_.solver_params, values..., submission_.scratch(device_bytes_),
            device_bytes_, host_workspace_.data(), host_bytes_, &verdict_->info);
  }

  void potrf() {
    make_diagonal_real(submission_, region_.matrix);
    call(cusolver_.potrf_workspace, cusolver_.potrf, fill_mode(*region_.triangle), n_, type_, a_, leading_,
         type_);
    // cuSOLVER's docs don't say what it makes of a NaN pivot, so the diagonal is searched too.
    find(submission_, {region_.matrix.diagonal()}, Sought::nan, &verdict_->elements_left);
    scale(submission_, {region_.matrix, opposite(*region_.triangle), true}, 0);
  }

  void getrf() {
    cusolver_.getrf_workspace(handles_.solver, handles_.solver_params, m_, n_, type_, a_, leading_, type_,
                              &device_bytes_, &host_bytes_);
    call_sized(cusolver_.getrf, m_, n_, type_, a_, leading_, static_cast<std::int64_t*>(numbers_), type_);
    count_from_zero(submission_, plan_.numbers);
  }

  template <class T>
  void orgqr() {
    const int k = to_blas(plan_.numbers.rows);
    auto* const a = static_cast<Native<T>*>(a_);
    const auto* const scales = static_cast<const Native<T>*>(numbers_);
    int size = 0;
    in_precision<T>(cusolver_.sorgqr_workspace, cusolver_.dorgqr_workspace, cusolver_.cungqr_workspace,
                    cusolver_.zungqr_workspace)(handles_.solver, to_blas(m_), to_blas(n_), k, a,
                                                to_blas(leading_), scales, &size);
    auto* const work =
        reinterpret_cast<Native<T>*>(submission_.scratch(static_cast<std::size_t>(size) * sizeof(T)));
    in_precision<T>(cusolver_.sorgqr, cusolver_.dorgqr, cusolver_.cungqr, cusolver_.zungqr)(
        handles_.solver, to_blas(m_), to_blas(n_), k, a, to_blas(leading_), scales, work, size,
        &verdict_->info);
  }

  /// cuSOLVER checks the leading dimensions of u and vt even if it isn't to write them.
  void gesvd() {
    call(cusolver_.gesvd_workspace, cusolver_.gesvd, plan_.left_job(), plan_.right_job(), m_, n_, type_, a_,
         leading_, real_type_, numbers_, type_, submission_.use(plan_.u.view, Access::read),
         std::max(m_, plan_.u.leading_dimension()), type_, submission_.use(plan_.vt.view, Access::read),
         std::max(n_, plan_.vt.leading_dimension()), type_);
  }

  void syevd() {
    make_diagonal_real(submission_, region_.matrix);
    call(cusolver_.syevd_workspace, cusolver_.syevd,
         plan_.vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR, fill_mode(*region_.triangle),
         n_, type_, a_, leading_, real_type_, numbers_, type_);
  }

  const Cusolver& cusolver_ = loaded<Cusolver>();
  Submission& submission_;
  const LinalgHandles& handles_;
  const LapackPlan& plan_;
  Region region_;
  Verdict* verdict_;
  std::vector<std::byte>& host_workspace_;
  void* a_;
  void* numbers_;
  std::int64_t m_ = region_.matrix.rows;
  std::int64_t n_ = region_.matrix.columns;
  std::int64_t leading_ = region_.matrix.leading_dimension();
  cudaDataType type_ = data_type(plan_.dtype());
  cudaDataType real_type_ = data_type(part_dtype(plan_.dtype()));
  std::size_t device_bytes_ = 0;
  std::size_t host_bytes_ = 0;
};

/// Does what is slow the first time, so that it doesn't count as the device's time.
void get_ready(Gpu& gpu, const LapackPlan& plan, Watch watch) {
  const LapackStep step = plan.step;
  const bool hermitian = step == LapackStep::syevd && dtypes::complexes.has(plan.dtype());
  for (const auto& [skeleton, needed] :
       {std::pair{&skeletons::edit_matrix,
                  step == LapackStep::clear || step == LapackStep::potrf || hermitian},
        {&skeletons::find_in_matrix, plan.searches() || step == LapackStep::potrf},
        {&skeletons::count_pivots_from_zero, step == LapackStep::getrf},
        {&skeletons::swap_rows, step == LapackStep::swap_rows}}) {
    if (needed) gpu.kernel({skeleton});
  }
  BlasCheck::get_ready(gpu, watch);
  if (step < LapackStep::potrf) return;
  make_handle(gpu, &LinalgHandles::solver, loaded<Cusolver>().create);
  make_handle(gpu, &LinalgHandles::solver_params, loaded<Cusolver>().create_params);
}

void order_writes(Submission& submission, const LapackPlan& plan) {
  for (const View* const view : plan.written()) {
    if (view != nullptr) submission.use(*view, Access::write);
  }
}

Outcome queue_only(Gpu& gpu, const LapackPlan& plan, const RunOptions& options) {
  Submission submission(gpu, options);
  order_writes(submission, plan);
  if (plan.step == LapackStep::clear) {
    scale(submission, plan.region, 0);
  } else {
    swap_rows(submission, plan.region.matrix, plan.numbers, plan.backwards);
  }
  return {submission.finish()};
}

std::int64_t info_of(const Verdict& verdict, const LapackPlan& plan) {
  if (verdict.info < 0) throw DeviceFault(fmt::format("cuSOLVER refused argument {}.", -verdict.info));
  if (verdict.elements_left == 0) return verdict.info;
  const Matrix& a = plan.region.matrix;
  const std::int64_t searched = plan.searches() ? a.rows * a.columns : a.rows;
  const std::int64_t found = searched - static_cast<std::int64_t>(verdict.elements_left) + 1;
  return verdict.info == 0 ? found : std::min<std::int64_t>(verdict.info, found);
}

Outcome run_and_wait(Gpu& gpu, const LapackPlan& plan, const RunOptions& options) {
  GpuBuffer verdict_buffer(gpu, sizeof(Verdict));
  verdict_buffer.take_memory();
  std::vector<std::byte> host_workspace;
  std::unique_ptr<GpuTicket> ticket;
  Verdict verdict{};
  const auto wait_for_verdict = [&] {
    verdict_buffer.download(0, reinterpret_cast<std::byte*>(&verdict), sizeof verdict);
  };
  try {
    Submission submission(gpu, options);
    order_writes(submission, plan);
    const Lineage lineage(plan.region);
    BlasCheck check(submission, lineage, options.watch);
    std::byte* const bytes = submission.use(verdict_buffer, Access::write);
    submission.clear(bytes, sizeof verdict);
    auto* const on_device = reinterpret_cast<Verdict*>(bytes);
    if (plan.searches()) {
      find(submission, plan.region, plan.step == LapackStep::find_zero ? Sought::zero : Sought::flaw,
           &on_device->elements_left);
    } else {
      Factorisation(submission, *gpu.linalg, plan, on_device, host_workspace).queue();
    }
    check.judge();
    ticket = submission.finish();
  } catch (const DeviceFault&) {
    wait_for_verdict();  // For the host workspace's sake.
    throw;
  }
  wait_for_verdict();
  const std::int64_t info = info_of(verdict, plan);
  if (info != 0 && ticket) ticket->disregard_findings();
  return {std::move(ticket), {}, info, true};
}

}  // namespace

Outcome run_lapack(const LapackPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.region.matrix.view).gpu;
  get_ready(gpu, plan, options.watch);
  const bool owes_nothing = plan.step == LapackStep::clear || plan.step == LapackStep::swap_rows;
  return (owes_nothing ? queue_only : run_and_wait)(gpu, plan, options);
}

}  // namespace opx::cuda
