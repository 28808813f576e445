#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/reading.hpp"
#include "base/time.hpp"
#include "model/pod.hpp"
#include "os/root.hpp"

namespace verbena {

// The names of pods, from those of the kubelet's log folders: /var/log/pods/NAMESPACE_NAME_UID. It opens no
// log. A name outlasts its folder for as long as it is asked for. Any thread may call it.
class PodNames {
 public:
  explicit PodNames(Root root) : root_(std::move(root)) {}

  // `job` is as job_of_cgroup gives it. Not read, if that is no pod.
  Reading<PodName> find(const std::optional<std::string>& job);

 private:
  struct Entry {
    PodName name;
    MonoTime needed;  // when it was last listed or asked for
  };

  void list_again(MonoTime now);

  Root root_;
  std::mutex mutex_;
  std::map<std::string, Entry> by_job_;
  std::optional<MonoTime> listed_;
  Error why_missing_;
};

}  // namespace verbena
