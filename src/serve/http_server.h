#pragma once

#include "serve/http_message.h"

namespace nmt {

// HTTP/1.1 with Boost.Beast, on one thread.
class HttpServer {
 public:
  // `host` is an IP address or localhost. A `port` of 0 takes any that is free.
  HttpServer(const std::string& host, int port);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  bool is_on_loopback() const;
  // Such as http://127.0.0.1:8500.
  std::string url() const;

  // Once `should_stop` holds, it takes no new request, and returns when those in hand are answered.
  void run(RequestHandler handler, std::function<bool()> should_stop);
  // Makes run() return at once. Safe from any thread.
  void abort();

 private:
  class Connection;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nmt
