#pragma once

#include <fmt/format.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>

#include "base/json.h"

namespace nmt {

struct HttpRequest {
  std::string method;
  std::string target;                          // The path and the query, as they were sent.
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::string body;

  // Empty if it is absent.
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "application/json; charset=utf-8";

  static HttpResponse of_json(const Json& value, int status = 200) { return {status, dump_json(value)}; }
};

// Why a request gets no result. Only its client hears of it.
class Refusal : public std::runtime_error {
 public:
  template <typename... Args>
  Refusal(int status, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), status_(status) {}

  HttpResponse response() const { return HttpResponse::of_json({{"error", what()}}, status_); }

 private:
  int status_;
};

// The way back to the client of one request.
struct Reply {
  std::function<void(HttpResponse)> send;  // Once, from any thread.
  std::shared_ptr<std::atomic<bool>> is_abandoned = std::make_shared<std::atomic<bool>>(false);
};

// It must not wait. It sees to it that the reply is sent, unless that is abandoned.
using RequestHandler = std::function<void(const HttpRequest&, const Reply&)>;

}  // namespace nmt
