#pragma once

#include "serve/request_fields.h"

namespace nmt {

// Who may use the server. Its checks throw a Refusal.
class Access {
 public:
  // `key` is empty if there is none, which only loopback allows.
  Access(bool is_on_loopback, std::string key);

  bool has_key() const { return !key_.empty(); }

  // A web page must not reach the server through its reader's browser, under its own name or under ours.
  void check_sender(const HttpRequest& request) const;
  void check_key(const HttpRequest& request, const RequestFields& fields) const;

 private:
  bool is_on_loopback_;
  std::string key_;
};

}  // namespace nmt
