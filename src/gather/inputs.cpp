#include "gather/inputs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.hpp"
#include "fleet/hostlist.hpp"
#include "os/files.hpp"
#include "os/socket.hpp"
#include "os/with_port.hpp"

namespace verbena::fleet {
namespace {

// A mistyped file name must not be looked up as a host.
bool looks_like_host(const std::string& name) {
  const bool plain = std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_.:[]").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  const std::string lower = to_lower(name);
  return plain && !lower.ends_with(".json") && !lower.ends_with(".snap") && !lower.ends_with(".snapshot");
}

Result<> check_agent_port(const std::string& host) {
  const auto address = parse_host_port(with_port(host, 1));
  if (address && address->port > 0) return {};
  return invalid(quoted_text(host) + " is not HOST or HOST:PORT, with a port from 1 to 65535");
}

Result<Input> url_input(std::string url) {
  const std::string scheme = to_lower(url.substr(0, url.find("://")));
  if (scheme != "http" && scheme != "https")
    return invalid(quoted_text(url) + " is not an http or https URL");
  if (url.find('@') != std::string::npos) return invalid("a URL cannot hold a password; use --token-file");
  if (url.find_first_of("?#") != std::string::npos)
    return invalid(quoted_text(url) + ": name the agent, with no query");
  for (const std::string_view ending : {"/", "/api/snapshot", "/api/history", "/metrics"}) {
    if (url.ends_with(ending)) url.resize(url.size() - ending.size());
  }
  if (url.size() <= scheme.size() + 3) return invalid("a URL names no host");
  const std::string label = url.substr(scheme.size() + 3);
  VERBENA_TRY(check_agent_port(label.substr(0, label.find('/'))));
  return Input{label, url};
}

Result<> add_folder(const std::string& folder, std::vector<Input>& inputs) {
  const auto names = list_folder(folder);
  if (!names) return invalid(names.error().message);
  const std::size_t before = inputs.size();
  for (const std::string& name : *names) {
    std::string path = folder + (folder.ends_with('/') ? "" : "/") + name;
    struct stat about{};
    // Reading a pipe could block for ever. A broken link stays, so that it is listed as unreadable.
    if (name.starts_with('.') || (::stat(path.c_str(), &about) == 0 && !S_ISREG(about.st_mode))) continue;
    inputs.push_back({std::move(path)});
  }
  if (inputs.size() == before) return invalid(folder + ": the folder holds no files");
  return {};
}

Result<> add_word(const std::string& word, const AgentDefaults& defaults, std::vector<Input>& inputs) {
  struct stat about{};
  const bool exists = ::lstat(word.c_str(), &about) == 0;
  if (exists && ::stat(word.c_str(), &about) == 0 && S_ISDIR(about.st_mode)) return add_folder(word, inputs);
  const bool is_path = word.find("://") == std::string::npos &&
                       (word.find('/') != std::string::npos || word.ends_with(".json"));
  if (exists || (is_path && word.find('[') == std::string::npos)) {
    inputs.push_back({word});
    return {};
  }
  VERBENA_ASSIGN(const auto names, expand_hostlist(word));
  for (const std::string& name : names) {
    if (name.find("://") != std::string::npos) {
      VERBENA_ASSIGN(inputs.emplace_back(), url_input(name));
    } else if (!is_path && looks_like_host(name)) {
      VERBENA_TRY(check_agent_port(name));
      inputs.push_back(agent_input(name, defaults));
    } else {
      inputs.push_back({name});
    }
  }
  return {};
}

}  // namespace

Input agent_input(const std::string& host, const AgentDefaults& defaults) {
  return {host, (defaults.tls ? "https://" : "http://") + with_port(host, defaults.port)};
}

bool looks_like_host_file(std::string_view bytes) {
  bool has_host = false;
  for (std::string_view start = bytes.substr(0, 64 * kKiB); !start.empty();) {
    // Files for mpirun have options after the name.
    const auto words = split_words(take_until(start, '\n'));
    if (words.empty() || words.front().starts_with('#')) continue;
    std::string name(words.front());
    std::erase(name, ',');
    if (name.empty() || std::isalnum(static_cast<unsigned char>(name.front())) == 0 || !looks_like_host(name))
      return false;
    has_host = true;
  }
  return has_host;
}

Result<std::vector<Input>> list_inputs(const std::vector<std::string>& words, const AgentDefaults& defaults) {
  std::vector<Input> inputs;
  std::size_t name_bytes = 0;
  for (const std::string& word : words) {
    const std::size_t before = inputs.size();
    VERBENA_TRY(add_word(word, defaults, inputs));
    if (inputs.size() > kMaxNodes) return invalid(fmt::format("more than {} files and agents", kMaxNodes));
    for (std::size_t i = before; i < inputs.size(); ++i) name_bytes += inputs[i].label.size();
    if (name_bytes > kMaxHostlistBytes)
      return invalid("the names of the files and agents take more than " + format_bytes(kMaxHostlistBytes));
  }
  std::set<std::string> seen;
  std::erase_if(inputs, [&seen](const Input& input) {
    return !seen.insert(input.is_agent() ? input.url : input.label).second;
  });
  return inputs;
}

}  // namespace verbena::fleet
