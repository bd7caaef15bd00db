#include "convert/huggingface/hub_settings.h"

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/nearest_name.h"
#include "base/utf8.h"

namespace nmt::hf {
namespace {

Path path_setting(const char* variable, const Path& usual) {
  return expand_home(environment_variable(variable, usual));
}

bool is_switched_on(const char* variable) {
  const std::string value = ascii_lowercase(environment_variable(variable));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string find_token(const Path& home) {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string token = environment_variable("HF_TOKEN", environment_variable("HUGGING_FACE_HUB_TOKEN"));
  if (const Path file = path_setting("HF_TOKEN_PATH", home / "token"); utf8::is_blank(token) && is_regular_file(file))
    token = read_file(file, kMaxSettingsBytes);
  token = std::string(utf8::trim(utf8::replace_all(utf8::replace_all(token, "\n", " "), "\r", " ")));
  if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; }))
    throw UserError(
        "the Hugging Face token has a space or a special character in it. Set HF_TOKEN to the token alone.");
  return token;
}

}  // namespace

HubSettings::HubSettings() : endpoint(environment_variable("HF_ENDPOINT", "https://huggingface.co")) {
  while (endpoint.ends_with('/')) endpoint.pop_back();
  const Path home = path_setting(
      "HF_HOME", path_setting("XDG_CACHE_HOME", environment_variable("HOME", ".") + "/.cache") / "huggingface");
  token = find_token(home);
  cache = path_setting("HF_HUB_CACHE", path_setting("HUGGINGFACE_HUB_CACHE", home / "hub"));
  for (const char* variable : {"TRANSFORMERS_OFFLINE", "HF_HUB_OFFLINE"}) {
    if (is_switched_on(variable)) offline_variable = variable;
  }
  constexpr int64_t kShortestSilence = 60;
  constexpr int64_t kLongestSilence = 3600;
  seconds_of_silence =
      std::clamp<int64_t>(std::strtoll(environment_variable("HF_HUB_DOWNLOAD_TIMEOUT").c_str(), nullptr, 10),
                          kShortestSilence, kLongestSilence);
}

}  // namespace nmt::hf
