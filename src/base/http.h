#pragma once

#include <functional>
#include <map>
#include <string>

namespace nmt {

using HttpHeaders = std::map<std::string, std::string>;  // By their names in lower case.

struct HttpGet {
  std::string url;
  std::string bearer_token;  // For the URL's host alone, never for one that it redirects to.
  int64_t first_byte = 0;
  // Takes the body of a successful answer, block by block. Without it, only the headers are asked for.
  std::function<void(std::string_view)> take;
  // Is asked at each redirection, and may end the request there. Optional.
  std::function<bool(const HttpHeaders&)> has_enough;
  int64_t seconds_of_silence = 60;  // After which it gives up.
};

struct HttpAnswer {
  int64_t status = 0;  // The last, after redirections. 0 if no server answered.
  std::string error;   // Empty if the transfer was whole, whatever its status.
  bool cannot_resume = false;
  HttpHeaders headers;          // The last value of each, over all redirections.
  int64_t seconds_to_wait = 0;  // As Retry-After asks.
};

HttpAnswer http_get(const HttpGet& request);

}  // namespace nmt
