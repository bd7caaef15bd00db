#include "ops/cpu_product.h"

#ifdef NMT_HAS_ONEDNN
#include <dnnl.h>
#endif

#include "base/error.h"

namespace nmt {

#ifdef NMT_HAS_ONEDNN

namespace {

// A factor as BLAS describes it.
struct Operand {
  explicit Operand(const Tensor& matrix)
      : transposed(matrix.stride(1) != 1 || matrix.stride(0) < matrix.size(1)),
        leading_stride(transposed ? std::max(matrix.stride(1), matrix.size(0)) : matrix.stride(0)) {}

  bool transposed;
  int64_t leading_stride;
};

}  // namespace

void cpu_multiply(const Tensor& left, const Tensor& right, const Tensor& result, Write write) {
  const Operand a(left);
  const Operand b(right);
  const dnnl_status_t status =
      dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', left.size(0), right.size(1), left.size(1), 1,
                 left.data_ptr<float>(), a.leading_stride, right.data_ptr<float>(), b.leading_stride,
                 write == Write::kAdd ? 1 : 0, result.data_ptr<float>(), result.stride(0));
  TORCH_CHECK_WITH(OutOfMemoryError, status != dnnl_out_of_memory, "oneDNN is out of scratch memory");
  if (status != dnnl_success)
    throw RunError("oneDNN's matrix product failed with status {}.", static_cast<int>(status));
}

const char* cpu_product_library() { return "oneDNN"; }

#else

void cpu_multiply(const Tensor& left, const Tensor& right, const Tensor& result, Write write) {
  result.addmm_(left, right, /*beta=*/write == Write::kAdd ? 1 : 0);
}

const char* cpu_product_library() { return "LibTorch"; }

#endif

}  // namespace nmt
