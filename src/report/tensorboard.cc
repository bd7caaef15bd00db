#include "report/tensorboard.h"

#include <bit>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/crc32c.h"
#include "base/log.h"
#include "base/protobuf.h"

// The few Protocol Buffers fields that scalars need. The numbers are those of TensorBoard's event.proto and
// summary.proto.
namespace nmt {
namespace {

using protobuf::field;
using protobuf::varint;
using protobuf::WireType;

template <typename T>
std::string little_endian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string with_masked_crc(const std::string& bytes) { return bytes + little_endian(masked_crc32c(bytes)); }

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string event_record(int64_t step, const std::string& content) {
  const std::string event =
      field(1, WireType::kFixed64, little_endian(wall_time())) + field(2, WireType::kVarint, varint(step)) + content;
  return with_masked_crc(little_endian(uint64_t{event.size()})) + with_masked_crc(event);
}

}  // namespace

// TensorBoard reads a folder's files in the order of their names.
TensorBoardFile::TensorBoardFile(Folder model_dir, const Path& subfolder, int64_t first_step)
    : model_dir_(std::move(model_dir)),
      path_(subfolder / fmt::format("events.out.tfevents.{:.6f}.nmt-train", wall_time())) {
  const std::string session_start = field(7, WireType::kBytes, field(1, WireType::kVarint, varint(1)));
  append(event_record(0, field(3, WireType::kBytes, "brain.Event:2")) + event_record(first_step, session_start));
}

void TensorBoardFile::write(int64_t step, const std::map<std::string, double>& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars) {
    if (!std::isfinite(value)) continue;
    summary +=
        field(1, WireType::kBytes,
              field(1, WireType::kBytes, tag) + field(2, WireType::kFixed32, little_endian(static_cast<float>(value))));
  }
  append(event_record(step, field(5, WireType::kBytes, summary)));
}

void TensorBoardFile::append(const std::string& records) {
  try {
    const Path file = model_dir_.path() / path_;
    if (path_.has_parent_path()) make_directories(file.parent_path());
    File(file, File::Mode::kAppend).write(records);
  } catch (const std::runtime_error& error) {
    if (!std::exchange(has_warned_, true)) log::warning("{} Training goes on.", error.what());
  }
}

}  // namespace nmt
