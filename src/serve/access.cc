#include "serve/access.h"

#include <openssl/crypto.h>

#include <regex>

#include "base/error.h"
#include "base/utf8.h"

namespace nmt {
namespace {

constexpr size_t kShortestKey = 8;

// Any port, since a tunnel may change it.
bool names_loopback(const std::string& host) {
  static const std::regex kLoopback(R"((localhost|127(\.\d{1,3}){3}|\[::1\])(:\d{1,5})?)");
  return host.size() < 32 && std::regex_match(host, kLoopback);
}

}  // namespace

Access::Access(bool is_on_loopback, std::string key) : is_on_loopback_(is_on_loopback), key_(std::move(key)) {
  if (is_on_loopback || key_.size() >= kShortestKey) return;
  throw UserError(
      "with this --host, other machines could read your translations and your memory. Put a key of at least {} "
      "characters into the environment first:\nread -rs NMT_TRAIN_API_KEY && export NMT_TRAIN_API_KEY",
      kShortestKey);
}

void Access::check_sender(const HttpRequest& request) const {
  const std::string host = utf8::to_lower(request.header("host"));
  if (is_on_loopback_ && !names_loopback(host))
    throw Refusal(
        403, "This server answers only as localhost or 127.0.0.1. For another name, start it with --host and a key.");
  const std::string origin = utf8::to_lower(request.header("origin"));
  const std::string site = request.header("sec-fetch-site");
  const bool has_own_origin =
      !request.headers.contains("origin") || origin == "http://" + host || origin == "https://" + host;
  const bool follows_link_to_page = request.target == "/" && request.header("sec-fetch-mode") == "navigate";
  if (!has_own_origin || ((site == "cross-site" || site == "same-site") && !follows_link_to_page))
    throw Refusal(403, "Requests from other web pages are refused.");
}

void Access::check_key(const HttpRequest& request, const RequestFields& fields) const {
  if (!has_key()) return;
  const auto is_same = [](const std::string& given, const std::string& wanted) {
    return given.size() == wanted.size() && CRYPTO_memcmp(given.data(), wanted.data(), given.size()) == 0;
  };
  if (!is_same(fields.text("api_key"), key_) && !is_same(fields.text("tokenCode"), key_) &&
      !is_same(request.header("authorization"), "Bearer " + key_))
    throw Refusal(403, "The key is missing or wrong. Give the server's NMT_TRAIN_API_KEY as api_key.");
}

}  // namespace nmt
