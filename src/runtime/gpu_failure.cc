#include "runtime/gpu_failure.h"

#include <c10/util/Exception.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "runtime/cuda.h"
#include "runtime/memory_pool.h"

namespace nmt::gpu_failure {
namespace {

struct Notes {
  bool is_watching = false;
  bool has_explained = false;
  std::terminate_handler earlier_handler = nullptr;
  std::function<std::string()> checkpoint;
  std::string remedy;
};

// Never destroyed: LibTorch's own destructors may fail after main().
Notes& notes() {
  static Notes& all = *new Notes;
  return all;
}

std::string message(std::string_view cause, std::string_view remedy) {
  return fmt::format("{}\n{}{}", cause, notes().checkpoint ? notes().checkpoint() + " " : "", remedy);
}

std::string message_of_fault(std::string_view cause) {
  return message(fmt::format("the GPU failed: {}.", cause),
                 notes().remedy.empty()
                     ? "Run the same command again. If this comes back, check the GPU and its driver "
                       "with nvidia-smi and 'nmt-train doctor'."
                     : notes().remedy);
}

// Without the source text of the call, and the hints for PyTorch's developers.
std::string cause_in(const c10::Error& error) {
  return error.msg().substr(0, std::min(error.msg().find('\n'), error.msg().find(" when calling")));
}

std::optional<std::string> explain_current_exception() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  } catch (const std::exception& error) {
    return explain(error);
  } catch (...) {  // NOLINT(bugprone-empty-catch): not the GPU's.
  }
  return std::nullopt;
}

[[noreturn]] void on_terminate() {
  if (notes().has_explained) _exit(1);
  if (const auto text = explain_current_exception()) {
    if (log::is_worker) end_job(fmt::format("worker {}: {}", log::worker, *text));
    log::set_status_line("");
    log::write("error: ", *text);
    _exit(1);
  }
  notes().earlier_handler();
  std::abort();
}

}  // namespace

void start_watching() {
  if (!std::exchange(notes().is_watching, true)) notes().earlier_handler = std::set_terminate(on_terminate);
}

void set_checkpoint_note(std::function<std::string()> describe) { notes().checkpoint = std::move(describe); }
void set_remedy(std::string remedy) { notes().remedy = std::move(remedy); }

// cuBLAS and the driver throw plain c10::Errors, so the type tells too little.
std::optional<std::string> explain(const std::exception& error) {
  const auto* from_libtorch = dynamic_cast<const c10::Error*>(&error);
  const bool is_of_gpu = dynamic_cast<const c10::AcceleratorError*>(&error) != nullptr;
  if (from_libtorch == nullptr || !(notes().is_watching || is_of_gpu)) return std::nullopt;
  if (const auto shortage = shortage_in(error)) {
    return message("the GPU is out of memory.", shortage == Shortage::kWhileMapping
                                                    ? kMappingRemedy
                                                    : "Close other programs that use it; nvidia-smi lists them.");
  }
  if (const auto fault = cuda::sticky_error()) return message_of_fault(*fault);
  if (from_libtorch->msg().starts_with("CUDA driver error")) {  // LibTorch calls the driver to map segments.
    return message(fmt::format("the GPU failed: {}.", cause_in(*from_libtorch)),
                   "Run again with PYTORCH_ALLOC_CONF=expandable_segments:False in the environment.");
  }
  if (is_of_gpu || from_libtorch->msg().starts_with("CUDA")) return message_of_fault(cause_in(*from_libtorch));
  return std::nullopt;
}

std::string explain(std::string_view cause, std::string_view remedy) {
  const auto fault = cuda::sticky_error();
  return fault ? message_of_fault(*fault) : message(cause, remedy);
}

int explain_errors_of(const std::function<int()>& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    const auto text = explain(error);
    if (!text) throw;
    notes().has_explained = true;
    throw RunError("{}", *text);
  }
}

}  // namespace nmt::gpu_failure
