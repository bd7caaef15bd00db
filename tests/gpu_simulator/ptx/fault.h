// Why a kernel stopped. The interpreter throws nothing else.
#pragma once

#include <cstdio>
#include <string>

namespace ptx {

struct Fault {
  enum class Kind {
    kUnsupported,  // The interpreter's shortcoming. The others are the kernel's.
    kIllegalAddress,
    kMisaligned,
    kAssert,
    kTrap,
    kDeadlock,
    kRace,
  };

  Kind kind;
  std::string message;
};

[[noreturn]] inline void unsupported(std::string why) { throw Fault{Fault::Kind::kUnsupported, std::move(why)}; }

template <typename... Arguments>
std::string formatted(const char* format, Arguments... arguments) {
  std::string text(std::snprintf(nullptr, 0, format, arguments...), '\0');
  std::snprintf(text.data(), text.size() + 1, format, arguments...);
  return text;
}

}  // namespace ptx
