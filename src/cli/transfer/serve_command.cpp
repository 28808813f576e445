#include <csignal>

#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "cli/judging.hpp"
#include "cli/output.hpp"
#include "cli/transfer/transfer_options.hpp"
#include "os/with_port.hpp"
#include "probe/server.hpp"

namespace verbena {
namespace {

Result<probe::ServerOptions> read_server_options(const Arguments& arguments) {
  const std::string listen = arguments.text("--listen").value_or("127.0.0.1");
  if (listen.empty()) return invalid("--listen is empty");
  probe::ServerOptions options{.listen = with_port(listen, probe::kDefaultPort),
                               .folder = arguments.text("--dir").value_or(""),
                               .allow_plaintext = arguments.has("--allow-plaintext"),
                               .log = [](const std::string& line) { print_message(printable(line)); }};
  if (arguments.has("--dir") && options.folder.empty()) return invalid("--dir is empty");
  VERBENA_ASSIGN(options.options, connection_options(arguments, transfer::Transport::automatic));
  VERBENA_ASSIGN(options.timeout, connection_timeout(arguments));
  VERBENA_ASSIGN(options.max_clients, arguments.count("--max-clients", options.max_clients, 1, 4096));
  VERBENA_ASSIGN(options.max_probe_bytes, arguments.size("--max-probe-size", options.max_probe_bytes));
  return options;
}

Result<int> run_serve(const Arguments& arguments) {
  VERBENA_ASSIGN(probe::ServerOptions options, read_server_options(arguments));
  const bool has_key = !options.options.key.empty();
  // A file past RLIMIT_FSIZE is that client's error, not the server's end.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  // Blocked before any thread starts, so that only sigwait takes them.
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  if (options.options.transport != transfer::Transport::tcp)
    options.off_fabric_ports = read_off_fabric_ports();
  const auto server = probe::Server::start(std::move(options));
  if (!server) {
    const bool wants_key = !has_key && server.error().message.ends_with("needs a key");
    return fail(server.error().cause, server.error().message + (wants_key ? ": give --key-file" : ""));
  }
  print_message("listening on " + (*server)->address());
  if (arguments.has("--json")) {
    JsonWriter json(JsonWriter::Layout::one_line);
    print_result(json.begin_document()
                     .field("address", (*server)->address())
                     .field("port", (*server)->port())
                     .finish());
  }
  int signal_number = 0;
  sigwait(&stops, &signal_number);
  // A second signal ends it at once, should a client's thread be stuck on a disk.
  pthread_sigmask(SIG_UNBLOCK, &stops, nullptr);
  return kExitOk;
}

}  // namespace

Command serve_command() {
  const std::vector<Option> own{
      {"--listen", "ADDR[:PORT]", "Its TCP address (default 127.0.0.1:7471); port 0 takes a free one"},
      {"--dir", "DIR", "Store files that are sent in DIR; without it, serve probes only"},
      {"--allow-plaintext", "", "Also take files from a `send --no-encrypt`"},
      {"--max-clients", "N", "Clients at once (default 32)"},
      {"--max-probe-size", "SIZE", "The largest message of a probe (default 256MiB)"},
      {"--json", "", "Print the address as JSON once it listens"}};
  return {
      .name = "serve",
      .summary = "Answer probes and receive files",
      .description =
          "Storing files, or listening beyond loopback, needs a key, which each client must prove. Files and "
          "their names are encrypted on their way. It runs until SIGINT or SIGTERM, and logs to standard "
          "error.",
      .options = own + connection_option_list(),
      .examples = {{"verbena serve --listen 0.0.0.0:7471 --key-file key", "Answer probes from other nodes"},
                   {"verbena serve --listen 0.0.0.0:7471 --key-file key --dir /scratch/in",
                    "Store files too"}},
      .run = run_serve};
}

}  // namespace verbena
