#include "http/sealed.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace verbena::test {
namespace {

using namespace std::chrono_literals;

// An exchange up to the sealed request.
struct Handshaken {
  Handshaken(const SealedGate& gate, const std::string& client_token, const std::string& server_token,
             const std::string& target = "/api/alarms")
      : call(client_token) {
    const HttpReply answer = gate.answer_handshake(server_token, parse_target(call.handshake_target()), {});
    request = parse_target(call.sealed_target(answer.body, target).value());
  }
  SealedCall call;
  HttpRequest request;
};

RC_GTEST_PROP(Sealed, AnyRequestAndReplyArriveWhole,
              (const std::string& token, const std::string& job, const std::string& body)) {
  SealedGate gate;
  const Handshaken client(gate, token, token, "/api/history?job=" + url_encoded(job));
  const UnsealedRequest opened = gate.open_request(token, client.request, {}).value();
  RC_ASSERT(opened.request.path == "/api/history");
  RC_ASSERT(opened.request.query.at("job") == job);
  std::string sealed = seal_reply(opened.reply_key, {.status = 404, .body = body}).body;
  RC_ASSERT(client.call.open_reply(sealed).value().status == 404U);
  RC_ASSERT(client.call.open_reply(sealed).value().body == body);

  const auto place = *rc::gen::inRange<std::size_t>(0, sealed.size());
  RC_ASSERT(!client.call.open_reply(sealed.substr(0, place)));
  sealed[place] ^= 1;
  RC_ASSERT(!client.call.open_reply(sealed));
}

RC_GTEST_PROP(Sealed, AnotherTokenOpensNothing, (const std::string& mine, const std::string& theirs)) {
  RC_PRE(mine != theirs);
  SealedGate gate;
  RC_ASSERT(!gate.open_request(theirs, Handshaken(gate, mine, theirs).request, {}));
}

TEST(Sealed, ATicketServesOnceInTimeAtItsOwnGateUnderItsOwnToken) {
  SealedGate gate;
  const HttpRequest request = Handshaken(gate, "t", "t").request;
  EXPECT_FALSE(SealedGate().open_request("t", request, {}));
  EXPECT_FALSE(gate.open_request("rotated", request, {}));
  EXPECT_FALSE(gate.open_request("t", request, MonoTime(SealedGate::kTicketLife)));
  EXPECT_TRUE(gate.open_request("t", request, MonoTime(1s)));
  EXPECT_FALSE(gate.open_request("t", request, MonoTime(SealedGate::kTicketLife - 1ns)));
}

TEST(Sealed, AnEarlierReplyDoesNotAnswerALaterRequest) {
  SealedGate gate;
  const SealKey earlier = gate.open_request("t", Handshaken(gate, "t", "t").request, {}).value().reply_key;
  EXPECT_FALSE(Handshaken(gate, "t", "t").call.open_reply(seal_reply(earlier, {}).body));
}

// With the identity as a share, the secret would be the same whatever the token.
TEST(Sealed, SharesThatAreNoUsablePointAreRefused) {
  for (const std::string& share :
       {std::string(64, '0'), std::string(64, 'f'), std::string("abc"), std::string()}) {
    const HttpRequest request{.query = {{"nonce", std::string(32, '0')}, {"share", share}}};
    EXPECT_EQ(SealedGate().answer_handshake("t", request, {}).status, 400U);
    EXPECT_FALSE(SealedCall("t").sealed_target(R"({"share": ")" + share + R"("})", "/"));
  }
}

}  // namespace
}  // namespace verbena::test
