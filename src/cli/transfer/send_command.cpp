#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/output.hpp"
#include "cli/transfer/progress_bar.hpp"
#include "cli/transfer/traffic_report.hpp"
#include "cli/transfer/transfer_options.hpp"
#include "probe/file_sender.hpp"

namespace verbena {
namespace {

std::string sent_file_json(const probe::SentFile& sent) {
  JsonWriter json;
  json.begin_document().field("name", sent.name).field("xxh3", fmt::format("{:016x}", sent.checksum));
  write_traffic_counts(json, sent.traffic);
  write_latency(json, std::nullopt);
  write_traffic_path(json, sent.traffic);
  return json.finish();
}

std::string sent_file_text(const probe::SentFile& sent) {
  const probe::Traffic& traffic = sent.traffic;
  const std::string ways = describe_ways(traffic.bytes);
  return fmt::format("Stored {}: {} in {:.2f} s, {}{}, XXH3 {:016x}\n{}", printable(sent.name),
                     format_bytes(traffic.bytes.total()), to_seconds(traffic.elapsed),
                     format_speed(traffic.bytes_per_second()), ways.empty() ? "" : ", by " + ways,
                     sent.checksum, render_traffic_path(traffic, stdout_style()));
}

Result<probe::SentFile> send_with_progress(const probe::Target& target, const Arguments& arguments) {
  probe::FileOrder order{.path = arguments.text("FILE").value_or(""),
                         .name = arguments.text("--name").value_or(""),
                         .overwrite = arguments.has("--overwrite")};
  ProgressBar bar;
  if (isatty(STDERR_FILENO) == 1 && !arguments.has("--no-progress")) {
    order.progress = std::bind_front(&ProgressBar::update, &bar);
  }
  return probe::send_file(target, order);
}

Result<int> run_send(const Arguments& arguments) {
  if (arguments.text("--name") == "") return invalid("--name is empty");
  VERBENA_ASSIGN(const probe::Target target, read_target(arguments, transfer::Transport::automatic));
  VERBENA_ASSIGN(const probe::SentFile sent, send_with_progress(target, arguments));
  print_result(arguments.has("--json") ? sent_file_json(sent) : sent_file_text(sent));
  return kExitOk;
}

}  // namespace

Command send_command() {
  const std::vector<Option> own{{.name = "FILE",
                                 .help = "A file, a folder to send as FOLDER.tar, or - for standard input",
                                 .required = true},
                                {"--name", "NAME", "Its name on the server (default: its own)"},
                                {"--overwrite", "", "Replace a file of that name"},
                                {"--no-progress", "", "Show no progress bar on a terminal"},
                                json_option()};
  return {
      .name = "send",
      .summary = "Move a file or folder by the best path that is left",
      .description =
          "It uses RDMA writes; where memory cannot be registered, copies over the queue pair; and where "
          "there is no queue pair or the link dies, TCP. It says which limit it met and how to lift it. The "
          "file appears on the server only when it is whole, checked and synced. Payloads are not encrypted.",
      .options = own + target_option_list(),
      .examples = {{"verbena send model.bin gpu002 --key-file key", "Send a file"},
                   {"verbena send model.bin gpu002 --key-file key --device mlx5_3", "On another rail"},
                   {"verbena send run42/ gpu002 --key-file key", "Send a folder, as run42.tar"}},
      .run = run_send};
}

}  // namespace verbena
