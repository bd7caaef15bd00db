#include "backend/dry_run_backend.h"

#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "backend/cuda/launchers.h"
#include "backend/reference/reference_backend.h"

namespace nmt {
namespace {

class CountingAllocator final : public c10::Allocator {
 public:
  static CountingAllocator& installed() {
    static CountingAllocator* const kAllocator = [] {
      auto* allocator = new CountingAllocator;  // Never deleted, since LibTorch keeps the pointer.
      c10::SetAllocator(c10::kMeta, allocator, /*priority=*/1);
      return allocator;
    }();
    return *kAllocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    live_bytes += static_cast<int64_t>(bytes);
    peak_bytes = std::max(peak_bytes, live_bytes);
    const auto release = [](void* size) {
      installed().live_bytes -= *std::unique_ptr<int64_t>(static_cast<int64_t*>(size));
    };
    return {nullptr, new int64_t{static_cast<int64_t>(bytes)}, release, c10::kMeta};
  }

  void copy_data(void* /*to*/, const void* /*from*/, size_t /*bytes*/) const override {}

  int64_t live_bytes = 0;
  int64_t peak_bytes = 0;
};

// PyTorch has this one only in Python.
Tensor index_select_shape(const Tensor& input, int64_t dimension, const Tensor& indices) {
  std::vector<int64_t> shape = input.sizes().vec();
  shape.at(dimension) = indices.numel();
  return input.new_empty(shape);
}

// What a device leaves to the reference runs here as it is, so its temporary tensors are counted.
class DryRunBackend final : public ReferenceBackend {
 public:
  explicit DryRunBackend(c10::DeviceType device) : ReferenceBackend(c10::kMeta, device), is_cpu_(device == c10::kCPU) {}

  std::string name() const override { return "a dry run"; }

  bool fuses_epilogue(const Pointwise& /*step*/, bool has_residual) const override { return is_cpu_ || !has_residual; }

  bool fuses_relu_backward(int64_t width, at::ScalarType type) const override {
    return !is_cpu_ && type != at::kFloat && kernels::gpu::can_mask_relu(width);
  }

  void gemm(const Tensor& /*left*/, const Tensor& /*right*/, const Tensor& /*result*/, Write /*write*/) override {}

  void widen(const StoredMatrix& /*matrix*/, const RowChoice& /*rows*/, float /*factor*/,
             const Tensor& /*output*/) override {}

  Tensor embed(const Tensor& table, const Tensor& ids, float /*scale*/, const Tensor& /*position_table*/,
               const Tensor& /*positions*/) override {
    return table.new_empty({ids.size(0), table.size(1)});
  }

  void embed_backward(const Tensor& /*gradient*/, const Tensor& /*ids*/, float /*scale*/,
                      const Tensor& /*table_gradient*/) override {}

  void activate(const Pointwise& /*step*/, const Tensor& /*input*/, const Tensor& /*residual*/,
                const Tensor& /*output*/) override {}

  void activate_backward(const Pointwise& /*step*/, const Tensor& /*saved*/, const Tensor& /*output_gradient*/,
                         const Tensor& /*input_gradient*/, const Tensor& /*bias_gradient*/) override {}

  void rotate(const Tensor& /*heads*/, const Rotation& /*rotation*/, Direction /*direction*/) override {}

  Tensor layer_norm(const Tensor& input, const NormWeights& /*weights*/, at::ScalarType type) override {
    return input.new_empty(input.sizes(), type);
  }

  void layer_norm_backward(const Tensor& /*input*/, const NormWeights& /*weights*/, const Tensor& /*output_gradient*/,
                           const Tensor& /*input_gradient*/, Write /*write*/, const Tensor& /*gamma_gradient*/,
                           const Tensor& /*beta_gradient*/) override {}

  Attended attention(const QueryKeyValue& input, const AttentionLayout& layout) override {
    if (!has_kernel(input, layout)) return ReferenceBackend::attention(input, layout);
    const Tensor context = input.queries.new_empty(input.queries.sizes());
    if (is_cpu_) return {context};
    return {context, {context, context.new_empty({context.size(0), layout.heads}, at::kFloat)}};
  }

  void attention_backward(const QueryKeyValue& input, const AttentionLayout& layout, std::span<const Tensor> saved,
                          const Tensor& context_gradient, const QueryKeyValue& gradients) override {
    if (!has_kernel(input, layout))
      ReferenceBackend::attention_backward(input, layout, saved, context_gradient, gradients);
  }

  void cross_entropy(const Tensor& /*logits*/, const Tensor& /*bias*/, const Tensor& /*labels*/,
                     const LossOptions& /*options*/, const Tensor& /*bias_gradient*/,
                     const Tensor& /*loss_sum*/) override {}
  void paired_cross_entropy(const Tensor& /*logits*/, const Tensor& /*second_logits*/, const Tensor& /*bias*/,
                            const Tensor& /*labels*/, const LossOptions& /*options*/, const Tensor& /*bias_gradient*/,
                            const Tensor& /*loss_sum*/) override {}

 private:
  bool has_kernel(const QueryKeyValue& input, const AttentionLayout& layout) const {
    return is_cpu_ || kernels::gpu::can_attend(input.queries.size(1) / layout.heads);
  }

  bool is_cpu_;
};

}  // namespace

TORCH_LIBRARY_IMPL(aten, Meta, library) { library.impl("index_select", index_select_shape); }

std::unique_ptr<Backend> make_dry_run_backend(c10::DeviceType device) {
  return std::make_unique<DryRunBackend>(device);
}

MetaMemoryCounter::MetaMemoryCounter() : bytes_before_(CountingAllocator::installed().live_bytes) {
  CountingAllocator::installed().peak_bytes = bytes_before_;
}

int64_t MetaMemoryCounter::peak_bytes() const { return CountingAllocator::installed().peak_bytes - bytes_before_; }

}  // namespace nmt
