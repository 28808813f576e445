#include "probe/server.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include "probe/files/store.hpp"
#include "probe/session.hpp"

namespace verbena::probe {
namespace {

Result<std::unique_ptr<files::Store>> open_store(const ServerOptions& options) {
  if (options.folder.empty()) return nullptr;
  if (options.options.key.empty()) return invalid("storing files needs a key: give --key-file with --dir");
  VERBENA_ASSIGN(auto top, files::Folder::open_top(options.folder));
  return std::make_unique<files::Store>(std::move(top));
}

}  // namespace

struct Server::State {
  struct Client {
    std::atomic<bool> gone{false};
    std::jthread thread;
  };

  State(ServerOptions settings, std::unique_ptr<files::Store> folder, transfer::Listener socket)
      : options(std::move(settings)), store(std::move(folder)), listener(std::move(socket)) {
    options.log = [this, log = std::move(options.log)](const std::string& line) {
      const std::lock_guard lock(log_mutex);
      if (log) log(line);
    };
    listener.on_refusal([this](const std::string& peer, const transfer::Error& error) {
      // Port scans and health checks hang up without a word.
      if (error.code != transfer::Code::peer_lost) options.log(peer + ": " + error.message);
    });
  }

  void listen() {
    while (auto applicant = listener.next_applicant()) {
      clients.remove_if([](const Client& client) { return client.gone.load(); });
      if (clients.size() < options.max_clients) {
        admit(std::move(*applicant));
        continue;
      }
      const std::string why = fmt::format("busy with {} clients; see its --max-clients", clients.size());
      options.log(applicant->peer() + ": " + why);
      applicant->refuse(why);
    }
    clients.clear();
  }

  void admit(transfer::Applicant applicant) {
    Client& client = clients.emplace_back();
    try {
      client.thread = std::jthread([this, &client, own = std::move(applicant)]() mutable {
        serve(own);
        client.gone = true;
      });
    } catch (const std::system_error& error) {
      options.log(std::string("no thread for a client: ") + error.what());
      clients.pop_back();
    }
  }

  // Running out of memory for one client must not end the others.
  void serve(transfer::Applicant& applicant) {
    try {
      auto connection = applicant.accept();
      if (connection) return serve_client(*connection, options, store.get());
      options.log(applicant.peer() + ": " + connection.error().message);
    } catch (const std::exception& error) {
      options.log(applicant.peer() + ": " + error.what());
    }
  }

  ServerOptions options;
  std::unique_ptr<files::Store> store;
  transfer::Listener listener;
  std::mutex log_mutex;
  std::list<Client> clients;  // the listening thread's alone
  std::jthread thread;
};

Result<std::unique_ptr<Server>> Server::start(ServerOptions options) {
  if (options.timeout <= Duration::zero()) return invalid("the timeout must be above 0");
  VERBENA_ASSIGN(auto store, open_store(options));
  options.options.canceller.emplace();
  options.options.spare_ports = options.off_fabric_ports;
  options.options.setup_timeout = options.options.idle_timeout = options.timeout;
  options.options.link_timeout = std::min(options.options.link_timeout, options.timeout / 3);
  VERBENA_ASSIGN(transfer::Listener listener, transfer::listen(options.listen, options.options));
  auto state = std::make_unique<State>(std::move(options), std::move(store), std::move(listener));
  state->thread = std::jthread(&State::listen, state.get());
  return std::unique_ptr<Server>(new Server(std::move(state)));
}

Server::Server(std::unique_ptr<State> state) : state_(std::move(state)) {}

Server::~Server() {
  state_->options.options.canceller->cancel();
  state_->thread.join();
}

const std::string& Server::address() const { return state_->listener.address(); }
std::uint16_t Server::port() const { return state_->listener.port(); }

}  // namespace verbena::probe
