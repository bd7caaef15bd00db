#include "ops/fused_attention.h"
#include "ops/gpu_ops.h"
#include "ops/portable_ops.h"
#include "ops/raw_views.h"
#include "ops/selection.h"
#include "runtime/cuda.h"

// The fast forms for a card.
namespace nmt {
namespace {

// 16-bit factors, summed in float32 into a result of either type: weight gradients are added in place, and can't
// overflow.
class CublasProducts final : public PortableOps {
 public:
  using PortableOps::PortableOps;

  std::string name() const override { return "cuBLAS"; }

  void multiply(const Tensor& left, const Tensor& right, const Tensor& result, Write write) override {
    if (left.scalar_type() == at::kFloat) {
      result.addmm_(left, right, /*beta=*/write == Write::kAdd ? 1 : 0);
      return;
    }
    const StoredFactor a(left, 0, 0);
    const StoredFactor b(right, 0, 0);
    cuda::multiply({left, a.matrix.stride, a.transposed}, {right, b.matrix.stride, b.transposed}, result,
                   write == Write::kAdd);
  }
};

}  // namespace

std::vector<FastForm> card_forms(const OpsUse& use) {
  std::vector<FastForm> forms = {
      {std::make_shared<CublasProducts>(use.device), {OpsPath::kProducts}},
      {make_gpu_ops(use.device),
       {OpsPath::kPointwise, OpsPath::kNorm, OpsPath::kLoss, OpsPath::kDecoding, OpsPath::kOptimizer}}};
  for (const auto kernel : fused_attention_for(cuda::capability_of(use.device.index()), use.type, use.head_depth))
    forms.push_back({make_fused_attention(kernel, use.device), {OpsPath::kAttention}});
  return forms;
}

}  // namespace nmt
