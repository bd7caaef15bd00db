#include "dist/collectives.h"

namespace nmt {
namespace {

// MPI takes scratch memory of a message's size, and pieces of this many values stay in the cache.
constexpr int64_t kValuesInAMessage = int64_t{1} << 18U;

class MpiCollectives final : public Collectives {
 public:
  explicit MpiCollectives(Link& link) : link_(link) {}

  void sum(const Tensor& values) override {
    const Element element = values.scalar_type() == at::kFloat    ? Element::kFloat32
                            : values.scalar_type() == at::kDouble ? Element::kFloat64
                                                                  : Element::kBfloat16;
    for (const Tensor& piece : values.view(-1).split(kValuesInAMessage))
      link_.sum(piece.data_ptr(), static_cast<int>(piece.numel()), element);
  }

  void copy_from_first(const Tensor& values) override {
    for (const Tensor& piece : values.view(-1).split(kValuesInAMessage))
      link_.copy_from_first(piece.data_ptr(), static_cast<int>(piece.nbytes()));
  }

 private:
  Link& link_;
};

}  // namespace

std::unique_ptr<Collectives> make_mpi_collectives(const Team& team) {
  return std::make_unique<MpiCollectives>(team.link());
}

}  // namespace nmt
