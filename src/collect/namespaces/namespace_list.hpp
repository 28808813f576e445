#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/net_namespace.hpp"
#include "os/root.hpp"

namespace verbena {

struct ListedNamespace {
  NetNamespace handle;
  std::string name;                    // as OtherNamespace::name
  std::vector<std::string> processes;  // the first few pids
};

struct NamespaceList {
  std::vector<ListedNamespace> namespaces;  // the newest first, as far as pids tell
  bool some_denied = false;                 // a process's namespace could not be looked at
};

// The network namespaces that have a name or a process.
NamespaceList list_net_namespaces(const Root& root);

// The job that the namespace's processes belong to. The first process's namespace is nobody's.
std::optional<std::string> job_of_namespace(const Root& root, const ListedNamespace& listed);

}  // namespace verbena
