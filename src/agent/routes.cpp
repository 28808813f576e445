#include "agent/routes.hpp"

#include "base/units.hpp"
#include "render/alarm_json.hpp"
#include "store/snapshot_file.hpp"

namespace verbena {
namespace {

constexpr const char* kPlainText = "text/plain; charset=utf-8";

std::optional<HttpReply> refuse_if_stale(const Published& published, MonoTime now) {
  const Duration age = now - published.round.snapshot->monotonic;
  if (age <= published.serving->stale_after) return std::nullopt;
  return HttpReply{503, kPlainText,
                   "no sample for " + format_duration(std::chrono::floor<std::chrono::seconds>(age)) + "\n"};
}

HttpReply metrics_reply(const Published& published, MonoTime now) {
  MetricWriter metrics;
  add_node_metrics(metrics, *published.round.node, published.round.verdict, published.totals,
                   published.serving->metrics, now);
  return {200, "text/plain; version=0.0.4; charset=utf-8", metrics.text(published.agent_metrics)};
}

HttpReply alarms_reply(const Published& published) {
  JsonWriter json;
  json.begin_document()
      .field("node", published.round.snapshot->host.hostname)
      .field("time", format_time(published.round.snapshot->time))
      .begin_array("alarms");
  for (const Alarm& alarm : published.round.firing) {
    write_alarm_fields(json.begin_object(), alarm);
    json.end();
  }
  return {.body = json.finish()};
}

HttpReply no_such_route(const std::string& path) {
  return error_reply(404,
                     path == "/api/history"
                         ? "history is off; it needs --state-dir"
                         : "the routes are /metrics, /healthz, /api/alarms, /api/snapshot and /api/history");
}

HttpOutcome route_api(const std::shared_ptr<const Published>& published, HttpRequest request) {
  if (request.path == "/api/alarms") return alarms_reply(*published);
  if (request.path == "/api/snapshot") {
    return [published] {
      Snapshot snapshot = *published->round.snapshot;
      snapshot.seen = published->seen;
      return HttpReply{.body = encode_snapshot(snapshot)};
    };
  }
  return [serving = published->serving, asked = std::move(request)] {
    auto reply = serving->sinks.serve(asked);
    return reply ? std::move(*reply) : no_such_route(asked.path);
  };
}

HttpOutcome route_sealed(const std::shared_ptr<const Published>& published, const HttpRequest& request,
                         SealedGate& gate, MonoTime now) {
  const std::string& token = published->serving->access.token;
  if (token.empty()) return error_reply(403, "this agent has no token: start it with --token-file");
  if (request.path == kHandshakePath) return gate.answer_handshake(token, request, now);
  auto opened = gate.open_request(token, request, now);
  if (!opened) return error_reply(opened.error().cause == Cause::denied ? 401 : 410, opened.error().text());
  return [outcome = route_api(published, std::move(opened->request)), key = opened->reply_key] {
    const auto* reply = std::get_if<HttpReply>(&outcome);
    return seal_reply(key, reply != nullptr ? *reply : std::get<1>(outcome)());
  };
}

}  // namespace

HttpOutcome route_request(const std::shared_ptr<const Published>& published, HttpRequest request,
                          const HttpCaller& caller, SealedGate& gate, MonoTime now) {
  const HttpAccess& access = published->serving->access;
  if (request.path == "/healthz")
    return refuse_if_stale(*published, now).value_or(HttpReply{200, kPlainText, "ok\n"});
  if (request.path == "/metrics") {
    auto refused = access.metrics_need_token ? refuse_stranger(access, caller) : std::nullopt;
    if (!refused) refused = refuse_if_stale(*published, now);
    return refused ? std::move(*refused) : metrics_reply(*published, now);
  }
  if (!request.path.starts_with("/api/")) return no_such_route(request.path);
  if (request.path == kHandshakePath || request.path == kSealedPath)
    return route_sealed(published, request, gate, now);
  if (auto refused = refuse_stranger(access, caller)) return std::move(*refused);
  return route_api(published, std::move(request));
}

}  // namespace verbena
