#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "backends/cuda/linalg/calls.hpp"
#include "backends/cuda/linalg/matrix_work.hpp"
#include "backends/cuda/linalg/types.hpp"
#include "backends/cuda/linalg/warm_up.hpp"
#include "backends/plans/lapack.hpp"

namespace opx::cuda {

namespace {

/// The status that the host reads back after a step. The second part follows the first in memory.
struct Verdicts {
  /// The result of a search of all the items, as in `FindArguments`.
  unsigned long long* elements_left;
  /// Each item of a factorisation has one.
  int* infos;

  static Verdicts at(std::byte* bytes) {
    return {reinterpret_cast<unsigned long long*>(bytes),
            reinterpret_cast<int*>(bytes + sizeof(unsigned long long))};
  }
};

/// cuSOLVER may use a call's workspace on the host until its work is done, so each item has its own.
using HostWorkspaces = std::deque<std::vector<std::byte>>;

/// The libraries have batched routines for potrf, and for getrf of square matrices.
bool is_batched(const LapackPlan& plan) {
  const Matrix& a = plan.region.matrix;
  return (plan.step == LapackStep::potrf || (plan.step == LapackStep::getrf && a.rows == a.columns)) &&
         suits_batched_call(plan.items, a.rows);
}

CallKind kind_of(const LapackPlan& plan) {
  const Region region = plan.column_major_region();
  const bool is_upper = region.triangle == Uplo::upper && plan.step != LapackStep::potrf;
  return call_kind('L', plan.step, plan.dtype(), is_upper, plan.left_job(), is_batched(plan),
                   size_class(region.matrix.rows), size_class(region.matrix.columns));
}

/// Queues a library call for the batch or for each item, between the kernels that prepare their input and
/// tidy their results.
class Factorisation {
 public:
  Factorisation(Gpu& gpu, Submission& submission, const LapackPlan& plan, Verdicts verdicts,
                HostWorkspaces& host_workspaces)
      : submission_(submission),
        calls_(gpu),
        plan_(plan),
        region_(plan.column_major_region()),
        verdicts_(verdicts),
        host_workspaces_(host_workspaces) {
    calls_.set_up(cusolver_.set_stream, handles_.solver, submission.stream());
  }

  void queue() {
    const LapackStep step = plan_.step;
    if (step == LapackStep::potrf || step == LapackStep::syevd)
      make_diagonal_real(submission_, region_.matrix, plan_.items);
    if (step == LapackStep::potrf) return queue_potrf();
    queue_calls();
    if (step == LapackStep::getrf) count_from_zero(submission_, plan_.numbers, plan_.items, narrow_pivots_);
  }

 private:
  /// cuSOLVER is reported to take up to twice as long over an upper triangle. The transpose of such a matrix
  /// has the transpose of its factor, so the triangle is mirrored into the other, which is cleared anyway.
  void queue_potrf() {
    const Matrix& a = region_.matrix;
    const Region other{a, opposite(*region_.triangle), true};
    const bool is_upper = region_.triangle == Uplo::upper;
    if (is_upper) edit(submission_, other, Edit::mirror, plan_.items);
    queue_calls();
    if (is_upper) edit(submission_, {a, Uplo::upper, true}, Edit::mirror, plan_.items);
    // cuSOLVER's docs don't say what it makes of a NaN pivot, so the diagonal is searched too.
    find(submission_, {a.diagonal()}, Sought::nan, verdicts_.elements_left, plan_.items);
    scale(submission_, other, 0, plan_.items);
  }

  void queue_calls() {
    if (is_batched(plan_))
      return visit_blas_dtype(plan_.dtype(), [this]<class T>(T /*type*/) { queue_batch<T>(); });
    for (item_ = 0; item_ < plan_.items; ++item_) queue_item();
  }

  template <class T>
  void queue_batch() {
    auto** const items = reinterpret_cast<Native<T>**>(list_items(submission_, region_.matrix, plan_.items));
    if (plan_.step == LapackStep::potrf) {
      return calls_.run(kind_of(plan_), true,
                        in_precision<T>(cusolver_.spotrf_batched, cusolver_.dpotrf_batched,
                                        cusolver_.cpotrf_batched, cusolver_.zpotrf_batched),
                        handles_.solver, CUBLAS_FILL_MODE_LOWER, to_blas(n_), items, to_blas(leading_),
                        verdicts_.infos, to_blas(plan_.items));
    }
    const Cublas& cublas = loaded<Cublas>();
    narrow_pivots_ = submission_.scratch_for<int>(plan_.items * n_);
    calls_.set_up(cublas.set_stream, handles_.blas, submission_.stream());
    calls_.set_up(cublas.set_math_mode, handles_.blas, CUBLAS_DEFAULT_MATH);
    calls_.run(kind_of(plan_), true,
               in_precision<T>(cublas.sgetrf_batched, cublas.dgetrf_batched, cublas.cgetrf_batched,
                               cublas.zgetrf_batched),
               handles_.blas, to_blas(n_), items, to_blas(leading_), narrow_pivots_, verdicts_.infos,
               to_blas(plan_.items));
  }

  void queue_item() {
    a_ = address_of_item(region_.matrix);
    numbers_ = address_of_item(plan_.numbers);
    switch (plan_.step) {
      case LapackStep::potrf:
        return call(cusolver_.potrf_workspace, cusolver_.potrf, CUBLAS_FILL_MODE_LOWER, n_, type_, a_,
                    leading_, type_);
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

  void* address_of_item(const Matrix& matrix) {
    return submission_.use(matrix.item(item_).view, Access::read);
  }

  /// The stream runs the items one after another, so they share their workspace on the device.
  std::byte* device_workspace(std::size_t bytes) {
    if (item_ == 0) device_workspace_ = submission_.scratch(bytes);
    return device_workspace_;
  }

  /// Each routine of the generic interface has a twin that sizes its workspaces, with the same first
  /// arguments.
  template <class Sizer, class Routine, class... Values>
  void call(const Sizer& size_workspaces, const Routine& routine, Values... values) {
    if (item_ == 0) {
      calls_.set_up(size_workspaces, handles_.solver, handles_.solver_params, values..., &device_bytes_,
                    &host_bytes_);
    }
    call_sized(routine, values...);
  }

  template <class Routine, class... Values>
  void call_sized(const Routine& routine, Values... values) {
    calls_.run(kind_of(plan_), true, routine, handles_.solver, handles_.solver_params, values...,
               device_workspace(device_bytes_), device_bytes_,
               host_workspaces_.emplace_back(host_bytes_).data(), host_bytes_, verdicts_.infos + item_);
  }

  void getrf() {
    if (item_ == 0) {
      calls_.set_up(cusolver_.getrf_workspace, handles_.solver, handles_.solver_params, m_, n_, type_, a_,
                    leading_, type_, &device_bytes_, &host_bytes_);
    }
    call_sized(cusolver_.getrf, m_, n_, type_, a_, leading_, static_cast<std::int64_t*>(numbers_), type_);
  }

  template <class T>
  void orgqr() {
    const int k = to_blas(plan_.numbers.rows);
    auto* const a = static_cast<Native<T>*>(a_);
    const auto* const scales = static_cast<const Native<T>*>(numbers_);
    if (item_ == 0) {
      int size = 0;
      calls_.set_up(in_precision<T>(cusolver_.sorgqr_workspace, cusolver_.dorgqr_workspace,
                                    cusolver_.cungqr_workspace, cusolver_.zungqr_workspace),
                    handles_.solver, to_blas(m_), to_blas(n_), k, a, to_blas(leading_), scales, &size);
      device_bytes_ = static_cast<std::size_t>(size) * sizeof(T);
    }
    calls_.run(kind_of(plan_), true,
               in_precision<T>(cusolver_.sorgqr, cusolver_.dorgqr, cusolver_.cungqr, cusolver_.zungqr),
               handles_.solver, to_blas(m_), to_blas(n_), k, a, to_blas(leading_), scales,
               reinterpret_cast<Native<T>*>(device_workspace(device_bytes_)),
               static_cast<int>(device_bytes_ / sizeof(T)), verdicts_.infos + item_);
  }

  /// cuSOLVER checks the leading dimensions of u and vt even if it isn't to write them.
  void gesvd() {
    call(cusolver_.gesvd_workspace, cusolver_.gesvd, plan_.left_job(), plan_.right_job(), m_, n_, type_, a_,
         leading_, real_type_, numbers_, type_, address_of_item(plan_.u),
         std::max(m_, plan_.u.leading_dimension()), type_, address_of_item(plan_.vt),
         std::max(n_, plan_.vt.leading_dimension()), type_);
  }

  void syevd() {
    call(cusolver_.syevd_workspace, cusolver_.syevd,
         plan_.vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR, fill_mode(*region_.triangle),
         n_, type_, a_, leading_, real_type_, numbers_, type_);
  }

  const Cusolver& cusolver_ = loaded<Cusolver>();
  Submission& submission_;
  LinalgCalls calls_;
  const LinalgHandles& handles_ = calls_.handles();
  const LapackPlan& plan_;
  Region region_;
  Verdicts verdicts_;
  HostWorkspaces& host_workspaces_;
  /// The item that is being queued, and where its matrix and numbers are.
  std::int64_t item_ = 0;
  void* a_ = nullptr;
  void* numbers_ = nullptr;
  std::int64_t m_ = region_.matrix.rows;
  std::int64_t n_ = region_.matrix.columns;
  std::int64_t leading_ = region_.matrix.leading_dimension();
  cudaDataType type_ = data_type(plan_.dtype());
  cudaDataType real_type_ = data_type(part_dtype(plan_.dtype()));
  /// The batched getrf writes its pivots here, in 32 bits.
  int* narrow_pivots_ = nullptr;
  std::byte* device_workspace_ = nullptr;
  std::size_t device_bytes_ = 0;
  std::size_t host_bytes_ = 0;
};

/// Compiles kernels and makes handles in advance, so that this doesn't count as device time.
void get_ready(Gpu& gpu, const LapackPlan& plan, Watch watch) {
  const LapackStep step = plan.step;
  const bool hermitian = step == LapackStep::syevd && dtypes::complexes.has(plan.dtype());
  for (const auto& [skeleton, needed] :
       {std::pair{&skeletons::edit_matrix,
                  step == LapackStep::clear || step == LapackStep::potrf || hermitian},
        {&skeletons::find_in_matrix, plan.searches() || step == LapackStep::potrf},
        {&skeletons::count_pivots_from_zero, step == LapackStep::getrf},
        {&skeletons::list_items, is_batched(plan)},
        {&skeletons::trace_swaps, step == LapackStep::swap_rows},
        {&skeletons::copy_rows, step == LapackStep::swap_rows}}) {
    if (needed) gpu.kernel({skeleton});
  }
  BlasCheck::get_ready(gpu, watch);
  if (step < LapackStep::potrf) return;
  make_handle(gpu, &LinalgHandles::solver, loaded<Cusolver>().create);
  make_handle(gpu, &LinalgHandles::solver_params, loaded<Cusolver>().create_params);
  if (step == LapackStep::getrf && is_batched(plan))
    make_handle(gpu, &LinalgHandles::blas, loaded<Cublas>().create);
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
    scale(submission, plan.region, 0, plan.items);
  } else {
    swap_rows(submission, plan.region.matrix, plan.numbers, plan.backwards, plan.items);
  }
  return {submission.finish()};
}

std::int64_t info_of(const Verdicts& verdicts, std::int64_t infos, const LapackPlan& plan) {
  std::int64_t info = 0;
  for (const int of_item : std::span(verdicts.infos, infos)) {
    if (of_item < 0) throw DeviceFault(fmt::format("cuSOLVER refused argument {}.", -of_item));
    info = std::max<std::int64_t>(info, of_item);
  }
  if (*verdicts.elements_left == 0) return info;
  const Matrix& a = plan.region.matrix;
  const std::int64_t searched = plan.searches() ? a.rows * a.columns : a.rows;
  const std::int64_t found = searched - static_cast<std::int64_t>(*verdicts.elements_left) + 1;
  return info == 0 ? found : std::min(info, found);
}

Outcome run_and_wait(Gpu& gpu, const LapackPlan& plan, const RunOptions& options) {
  const std::int64_t infos = plan.searches() ? 0 : plan.items;
  const std::size_t verdict_bytes =
      sizeof(unsigned long long) + static_cast<std::size_t>(infos) * sizeof(int);
  std::vector<std::byte> on_host(verdict_bytes);
  GpuBuffer verdict_buffer(gpu, verdict_bytes);
  verdict_buffer.take_memory();
  HostWorkspaces host_workspaces;
  std::unique_ptr<GpuTicket> ticket;
  const auto wait_for_verdict = [&] { verdict_buffer.download(0, on_host.data(), verdict_bytes); };
  try {
    Submission submission(gpu, options);
    order_writes(submission, plan);
    const BlasDependencies dependencies(plan.region);
    BlasCheck check(submission, dependencies, options.watch);
    std::byte* const bytes = submission.use(verdict_buffer, Access::write);
    submission.clear(bytes, verdict_bytes);
    const Verdicts on_device = Verdicts::at(bytes);
    if (plan.searches()) {
      find(submission, plan.region, plan.step == LapackStep::find_zero ? Sought::zero : Sought::non_finite,
           on_device.elements_left, plan.items);
    } else {
      Factorisation(gpu, submission, plan, on_device, host_workspaces).queue();
    }
    check.classify_non_finite();
    ticket = submission.finish();
  } catch (const DeviceFault&) {
    wait_for_verdict();  // Queued work may still use `host_workspaces`.
    throw;
  }
  wait_for_verdict();
  const std::int64_t info = info_of(Verdicts::at(on_host.data()), infos, plan);
  if (info != 0 && ticket) ticket->disregard_findings();
  return {std::move(ticket), {}, info, true};
}

void warm_up_cusolver(Gpu& gpu, LapackPlan plan) {
  warm_up(gpu, [&](WarmUpMatrices& matrices) {
    plan.items = is_batched(plan) ? WarmUpMatrices::most_items : 1;
    plan.region = plan.column_major_region();
    for (Matrix* const matrix : {&plan.region.matrix, &plan.numbers, &plan.u, &plan.vt})
      *matrix = matrices.zeros_for(*matrix, Order::f, plan.items);
    run_and_wait(gpu, plan, {});
  });
}

}  // namespace

template <>
Outcome run(const LapackPlan& plan, const RunOptions& options) {
  Gpu& gpu = GpuBuffer::of(plan.region.matrix.view).gpu;
  get_ready(gpu, plan, options.watch);
  if (options.timed && plan.step >= LapackStep::potrf && !is_loaded(gpu, kind_of(plan)))
    warm_up_cusolver(gpu, plan);
  const bool has_no_status = plan.step == LapackStep::clear || plan.step == LapackStep::swap_rows;
  return (has_no_status ? queue_only : run_and_wait)(gpu, plan, options);
}

}  // namespace opx::cuda
