#pragma once

#include "serve/request_fields.h"
#include "serve/scheduler.h"

namespace nmt {

// One request that has been let in.
struct Call {
  const RequestFields& fields;
  std::span<const ServedModel* const> models;
  Scheduler& scheduler;
  const Reply& reply;
};

// Each of these sends the reply, or has the scheduler send it, or throws a Refusal.
namespace libretranslate {
void languages(const Call& call);
void translate(const Call& call);
}  // namespace libretranslate

namespace opus_cat {
void list_language_pairs(const Call& call);
void list_model_tags(const Call& call);
void check_model_status(const Call& call);
void pre_order(const Call& call);
void translate(const Call& call);
}  // namespace opus_cat

}  // namespace nmt
