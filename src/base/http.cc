#include "base/http.h"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>

#include "base/files.h"
#include "base/nearest_name.h"
#include "base/utf8.h"

namespace nmt {
namespace {

struct Transfer {
  const HttpGet& request;
  HttpAnswer answer;
  std::exception_ptr failure;  // It may not pass through libcurl.
  bool has_enough = false;
};

size_t take_header(char* bytes, size_t /*one*/, size_t size, void* state) {
  Transfer& transfer = *static_cast<Transfer*>(state);
  const std::string_view line(bytes, size);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    transfer.answer.headers[ascii_lowercase(std::string(line.substr(0, colon)))] =
        utf8::trim(line.substr(colon + 1, line.find('\n') - colon - 1));
  }
  const bool ends_headers = line == "\r\n" || line == "\n";
  transfer.has_enough =
      ends_headers && transfer.request.has_enough && transfer.request.has_enough(transfer.answer.headers);
  return transfer.has_enough ? 0 : size;
}

size_t take_body(char* bytes, size_t /*one*/, size_t size, void* state) {
  Transfer& transfer = *static_cast<Transfer*>(state);
  try {
    transfer.request.take({bytes, size});
    return size;
  } catch (...) {
    transfer.failure = std::current_exception();
    return 0;
  }
}

// The path that libcurl was built with may be in a conda environment that is gone.
const char* certificate_file() {
  for (const char* file :
       std::initializer_list<const char*>{std::getenv("CURL_CA_BUNDLE"), std::getenv("SSL_CERT_FILE"),
                                          "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
    if (std::error_code missing; file != nullptr && exists(Path(file), missing)) return file;
  }
  return nullptr;
}

}  // namespace

HttpAnswer http_get(const HttpGet& request) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) throw std::bad_alloc();
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  Transfer transfer{request};
  std::array<char, CURL_ERROR_SIZE> reason{};
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, request.url.starts_with("http:") ? "http,https" : "https");
  set(CURLOPT_USERAGENT, "nmt-train/" NMT_VERSION);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_FAILONERROR, request.take ? 1L : 0L);  // So that an error's page is never taken for the body.
  set(CURLOPT_NOBODY, request.take ? 0L : 1L);
  set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(request.first_byte));
  set(CURLOPT_CONNECTTIMEOUT, 30L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.seconds_of_silence));
  set(CURLOPT_ERRORBUFFER, reason.data());
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &transfer);
  if (const char* file = certificate_file()) set(CURLOPT_CAINFO, file);
  if (!request.bearer_token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.bearer_token.c_str());
  }
  const CURLcode code = curl_easy_perform(curl.get());
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  transfer.answer.status = status;
  curl_off_t wait = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RETRY_AFTER, &wait);
  transfer.answer.seconds_to_wait = wait;
  transfer.answer.cannot_resume = code == CURLE_RANGE_ERROR;
  if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR && !transfer.has_enough)
    transfer.answer.error = reason[0] != 0 ? reason.data() : curl_easy_strerror(code);
  return transfer.answer;
}

}  // namespace nmt
