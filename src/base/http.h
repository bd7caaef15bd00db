#pragma once

#include <functional>
#include <map>
#include <string>

namespace nmt {

struct HttpRequest {
  std::string url;
  std::string bearer_token;  // For the URL's host alone, never for one that it redirects to.
  int64_t first_byte = 0;
  // Takes the body of a successful answer, block by block. Without it, only the headers are asked for.
  std::function<void(std::string_view)> take;
};

struct HttpAnswer {
  int64_t status = 0;  // The last, after redirections. 0 if no server answered.
  std::string error;   // Empty if the transfer was whole, whatever its status.
  bool cannot_resume = false;
  std::map<std::string, std::string> headers;  // In lower case; the last value of each, over all redirections.
};

HttpAnswer http_get(const HttpRequest& request);

}  // namespace nmt
