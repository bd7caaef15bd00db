#pragma once

#include "serve/access.h"
#include "serve/protocols.h"

namespace nmt {

// Lets a request in, and hands it to its protocol. Under /models/NAME, it gets only that model.
class Router {
 public:
  Router(std::vector<const ServedModel*> models, Access access, Scheduler& scheduler)
      : models_(std::move(models)), access_(std::move(access)), scheduler_(scheduler) {}

  // A RequestHandler.
  void handle(const HttpRequest& request, const Reply& reply) const;

 private:
  void route(const HttpRequest& request, const Reply& reply) const;

  std::vector<const ServedModel*> models_;
  Access access_;
  Scheduler& scheduler_;
};

}  // namespace nmt
