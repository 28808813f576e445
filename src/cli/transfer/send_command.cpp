#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/output.hpp"
#include "cli/transfer/progress_bar.hpp"
#include "cli/transfer/traffic_report.hpp"
#include "cli/transfer/transfer_options.hpp"
#include "probe/files/sender.hpp"

namespace verbena {
namespace {

using probe::files::Sent;

std::optional<std::string> checksum_in_hex(const Sent& sent) {
  return sent.checksum ? std::optional(fmt::format("{:016x}", *sent.checksum)) : std::nullopt;
}

std::string sent_json(const Sent& sent) {
  JsonWriter json;
  json.begin_document()
      .field("name", sent.names.size() == 1 ? std::optional(sent.names.front()) : std::nullopt)
      .field("names", sent.names)
      .field("xxh3", checksum_in_hex(sent))
      .field("files", sent.files)
      .field("identical_files", sent.identical_files)
      .field("folders", sent.folders)
      .field("links", sent.links)
      .field("left_out", sent.left_out)
      .field("encrypted", sent.encrypted)
      .field("skipped_bytes", sent.skipped_bytes);
  write_traffic_counts(json, sent.traffic);
  write_latency(json, std::nullopt);
  write_traffic_path(json, sent.traffic);
  return json.finish();
}

std::string files_in_words(std::uint64_t count) {
  return fmt::format("{} file{}", count, count == 1 ? "" : "s");
}

std::string sent_text(const Sent& sent) {
  const probe::Traffic& traffic = sent.traffic;
  const bool one_path = sent.names.size() == 1;
  std::vector<std::string> facts;
  if (!one_path || sent.folders > 0) facts.push_back(files_in_words(sent.files));
  facts.push_back(
      fmt::format("{} in {:.2f} s", format_bytes(traffic.bytes.total()), to_seconds(traffic.elapsed)));
  facts.push_back(format_speed(traffic.bytes_per_second()));
  if (const std::string ways = describe_ways(traffic.bytes); !ways.empty()) facts.push_back("by " + ways);
  facts.emplace_back(sent.encrypted ? "encrypted" : "not encrypted");
  if (const auto checksum = checksum_in_hex(sent)) facts.push_back("XXH3 " + *checksum);
  std::string text =
      fmt::format("Stored {}: {}\n",
                  one_path ? printable(sent.names.front()) : fmt::format("{} paths", sent.names.size()),
                  join(facts, ", "));
  if (sent.skipped_bytes > 0 || sent.identical_files > 0) {
    text += fmt::format("Skipped {} that the server had, or that was holes; {} there already\n",
                        format_bytes(sent.skipped_bytes), files_in_words(sent.identical_files));
  }
  return text + render_traffic_path(traffic, stdout_style());
}

Result<Sent> send_with_progress(const probe::Target& target, const Arguments& arguments) {
  ProgressBar bar;
  probe::files::Order order{.paths = arguments.all("PATH"),
                            .name = arguments.text("--name").value_or(""),
                            .overwrite = arguments.has("--overwrite"),
                            .encrypt = !arguments.has("--no-encrypt"),
                            .warn = [&bar](const std::string& line) {
                              bar.wipe();
                              print_message(line);
                            }};
  if (isatty(STDERR_FILENO) == 1 && !arguments.has("--no-progress")) {
    order.progress = std::bind_front(&ProgressBar::update, &bar);
  }
  return probe::files::send(target, order);
}

Result<int> run_send(const Arguments& arguments) {
  if (arguments.text("--name") == "") return invalid("--name is empty");
  VERBENA_ASSIGN(const probe::Target target, read_target(arguments, transfer::Transport::automatic));
  VERBENA_ASSIGN(const Sent sent, send_with_progress(target, arguments));
  print_result(arguments.has("--json") ? sent_json(sent) : sent_text(sent));
  return kExitOk;
}

}  // namespace

Command send_command() {
  const std::vector<Option> paths{{.name = "PATH",
                                   .help = "Files and folders, or - for standard input",
                                   .repeatable = true,
                                   .required = true}};
  const std::vector<Option> own{
      {"--name", "NAME", "The name of the only path on the server (default: its own)"},
      {"--overwrite", "", "Replace files that are there and differ"},
      {"--no-encrypt", "", "Send in the clear, to a server that has --allow-plaintext"},
      {"--no-progress", "", "Show no progress bar on a terminal"},
      json_option()};
  return {
      .name = "send",
      .summary = "Move files and folders by the best path that is left",
      .description =
          "It uses RDMA writes; where memory cannot be registered, copies over the queue pair; and where "
          "there is no queue pair or the link dies, TCP. It says which limit it met and how to lift it. "
          "Content and names are encrypted. A file appears on the server only when it is whole and synced. "
          "After a failure, the same command sends only what is missing.",
      .options = paths + target_option_list() + own,
      .examples = {{"verbena send run42 gpu002 --key-file key", "Send a folder, or go on after a cut"},
                   {"verbena send model.bin config.json gpu002 --key-file key", "Send several files"},
                   {"verbena send model.bin gpu002 --key-file key --device mlx5_3", "On one rail alone"}},
      .run = run_send};
}

}  // namespace verbena
