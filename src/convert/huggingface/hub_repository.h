#pragma once

#include <optional>

#include "base/error.h"
#include "base/http.h"
#include "convert/huggingface/hub_settings.h"

namespace nmt::hf {

constexpr const char* kMainBranch = "main";

// Where these are thrown, a copy in the cache can stand in.
class Unreachable : public RunError {
 public:
  using RunError::RunError;
};

class Withheld : public UserError {
 public:
  using UserError::UserError;
};

// One revision of a repository on the hub, and its files in the cache. That has the layout and the locks of
// huggingface_hub, so each program finds what the other has fetched.
class HubRepository {
 public:
  // Refuses a name or a revision that can't be one.
  HubRepository(HubSettings settings, std::string name, std::string revision);

  // The folder that this revision last stood for, whole or not. Empty if there is none.
  Path cached_snapshot() const;

  // Without this, a busy server is waited for.
  void give_up_at_once() { waits_ = false; }

  // Asks which commit the revision is, by the first of these files that it has. Returns the commit's folder.
  Path resolve(std::initializer_list<const char*> files);

  // Puts a file into that folder. False if the repository has none of that name.
  bool fetch(const std::string& file) const;

  // Lets the revision stand for that folder, once all files are there.
  void remember() const;

 private:
  struct RemoteFile {
    std::string commit;
    std::string hash;  // SHA-256 for a large file, and Git's for a small one.
    int64_t size = 0;
  };

  HttpAnswer ask(const std::string& file, HttpGet request) const;
  void refuse_status(const HttpAnswer& answer) const;
  std::optional<RemoteFile> describe(const std::string& file) const;
  std::unique_ptr<File> lock_blob(const std::string& file, const std::string& hash) const;
  void download_blob(const std::string& file, const RemoteFile& remote) const;
  void complete(const std::string& file, const RemoteFile& remote, File& output) const;

  HubSettings settings_;
  std::string name_;
  std::string revision_;
  std::string commit_;  // Empty until it is resolved.
  Path folder_;
  bool waits_ = true;
};

bool is_repository_name(const std::string& name);

}  // namespace nmt::hf
