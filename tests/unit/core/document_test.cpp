#include "base/document.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "base/json_writer.hpp"
#include "base/parallel.hpp"

namespace verbena {
namespace {

std::string json_error(std::string_view text, const DocumentLimits& limits = {}) {
  const auto parsed = parse_json(text, limits);
  return parsed ? "" : parsed.error().message;
}

TEST(Json, NamesTheLineAndCause) {
  EXPECT_THAT(json_error("{\n\"a\": 1,\n\"b\" 2}"), testing::StartsWith("line 3: not valid JSON"));
  EXPECT_EQ(json_error("{\"a\": [1,"), "line 1: the JSON is cut short");
  EXPECT_EQ(json_error(""), "line 1: there is no JSON here");
}

TEST(Json, RefusesPastItsLimits) {
  EXPECT_EQ(json_error(std::string(100000, '[')), "line 1: nested more than 32 deep");
  EXPECT_EQ(json_error("[1,2,3]", {.values = 3}), "line 1: more than 3 values");
  EXPECT_EQ(json_error("[1,2,3]", {.bytes = 4}), "larger than the limit of 4 B");
}

TEST(Fields, ReadsValuesAsPeopleWriteThem) {
  const auto node = parse_json(R"({"Port": "1", "rate-gbps": 25.0, "name": 7, "on": "Yes", "gone": null})");
  Fields fields(*node);
  int port = 0;
  unsigned rate = 0;
  std::string name;
  bool on = false;
  std::optional<int> gone;
  fields.require("port", port);
  fields.read("rate_gbps", rate);
  fields.read("name", name);
  fields.read("on", on);
  fields.read("gone", gone);
  EXPECT_TRUE(fields.finish());
  EXPECT_EQ(std::tuple(port, rate, name, on, gone), std::tuple(1, 25U, "7", true, std::nullopt));
}

TEST(Fields, NamesMisspeltRepeatedAndMissingKeys) {
  const auto error_of = [](const char* text) {
    const auto node = parse_json(text);
    Fields fields(*node);
    unsigned port = 0;
    fields.require("port", port);
    return fields.finish().error().message;
  };
  EXPECT_EQ(error_of("{\n\"prot\": 1\n}"), "line 2: prot: unknown key; did you mean 'port'?");
  EXPECT_EQ(error_of(R"({"port": 1, "PORT": 2})"), "line 1: PORT: this key is given twice");
  EXPECT_EQ(error_of("{}"), "line 1: 'port' is missing");
  EXPECT_THAT(error_of(R"({"port": -1})"), testing::HasSubstr("found '-1'"));
}

TEST(JsonWriter, WritesUnknownsAsNull) {
  JsonWriter json(JsonWriter::Layout::one_line);
  json.begin_document().field("a", Reading<int>()).field("b", std::nan("")).field("c", "\x1b\xff\"");
  json.begin_array("d").end().field("e", UINT64_MAX);
  EXPECT_EQ(json.finish(),
            "{\"format\":1,\"a\":null,\"b\":null,\"c\":\"\\u001b\xef\xbf\xbd\\\"\",\"d\":[],\"e\":"
            "18446744073709551615}\n");
}

std::string outline(const Node& node) {
  std::string text =
      std::to_string(node.line) + ":" + std::string(node.key) + "=" + std::string(node.text) + "(";
  for (const Node& item : node.items) text += outline(item);
  return text + ")";
}

TEST(Json, KeepsOrderNestingAndLines) {
  const auto document = parse_json("{\"b\": [1, [], [null, -2]],\n\n\t\"\": {\"c\": true},\n\"a\": \"\"}");
  EXPECT_EQ(outline(*document), "1:=(1:b=(1:=1()1:=()1:=(1:=()1:=-2()))3:=(3:c=true())4:a=())");
  EXPECT_EQ(document->root().items.size(), 3U);
  EXPECT_EQ(document->find("b")->items[2].items[1].text.view(), "-2");
}

TEST(Json, KeepsTextsOfEveryLength) {
  for (std::size_t length = 1; length < 600; ++length) {
    const std::string digits = "0." + std::string(length, '1');
    const std::string key(length, 'k');
    EXPECT_EQ(parse_json(digits)->root().text.view(), digits);
    const auto document = parse_json("{\"" + key + "\":" + digits + "}");
    EXPECT_EQ(document->find(key)->text.view(), digits);
  }
  EXPECT_EQ(parse_json("[-9223372036854775808]")->root().items[0].text.view(), "-9223372036854775808");
}

TEST(Json, RefusesAFloodOfLineBreaks) {
  EXPECT_EQ(json_error("[" + std::string(60'000, '\n') + "1]"), "");
  for (const char* start : {"[", "[]", "1"}) {
    EXPECT_EQ(json_error(start + std::string(200'000, '\n') + "x"),
              "line 1: too many line breaks and tabs without a value");
  }
}

TEST(Parallel, ThrowsOnTheCallersThread) {
  EXPECT_THROW(for_each_in_parallel(64, 8, [](std::size_t) { throw std::bad_alloc(); }), std::bad_alloc);
}

}  // namespace
}  // namespace verbena
