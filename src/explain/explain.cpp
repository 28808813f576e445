// Ranks the families of causes. The first line in a file is seldom the first failure.
#include <algorithm>

#include "explain/advice.hpp"
#include "explain/causes/causes.hpp"

namespace verbena::explain {
namespace {

constexpr std::size_t kMostOthers = 8;
constexpr std::size_t kMostEvidence = 30;

bool is_network(Cause cause) {
  return cause == Cause::link_down || cause == Cause::link_flapping || cause == Cause::path_loss ||
         cause == Cause::congestion;
}

void sort_by_certainty(Candidates& candidates) {
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::certainty);
}

Candidates doubted(Candidates candidates) {
  for (Candidate& candidate : candidates) candidate.certainty = Certainty::possible;
  return candidates;
}

bool comes_before(const Lead& first, const Lead& second) {
  return first.sign != nullptr && second.sign != nullptr && first.sign->is_before(*second.sign);
}

Candidates causes_of_failure(const Incident& incident) {
  Lead links = fallen_links(incident);
  Lead refusal = refused_calls(incident);
  Lead requests = failed_requests(incident);
  const Lead death = first_death(incident);
  sort_by_certainty(refusal.candidates);
  sort_by_certainty(requests.candidates);
  Candidates missing =
      requests.sign == nullptr && refusal.sign == nullptr ? missing_devices(incident) : Candidates();

  const bool is_limit = refusal.sign != nullptr && refusal.sign->symptom != Symptom::connect_failed;
  // A fall explains silence and failed connections. It does not explain a limit, or a death with no such
  // sign.
  const bool was_silence = (requests.sign != nullptr && requests.sign->symptom <= Symptom::never_answered) ||
                           (refusal.sign != nullptr && !is_limit);
  const bool link_leads =
      links.is_firm() && !(death.is_firm() && comes_before(death, links)) &&
      (comes_before(links, refusal) || !is_limit) &&
      (was_silence || (requests.sign == nullptr && (!death.is_firm() || links.sign != nullptr)));
  if (link_leads && (was_silence || !death.is_firm() || death.sign->symptom > Symptom::misuse ||
                     death.sign->symptom == Symptom::exception)) {
    append(links.candidates, doubted(death.candidates));
    return links.candidates;
  }
  // Whichever leads, a fall is still worth knowing of.
  Candidates found;
  const bool death_follows_set_up =
      !missing.empty() && missing.front().certainty > Certainty::possible && death.sign != nullptr &&
      death.sign->symptom == Symptom::exception && !incident.has_run &&
      incident.log.lines_of(Symptom::over_sockets) + incident.log.lines_of(Symptom::over_rdma) == 0;
  if (death.is_firm() && !death_follows_set_up &&
      (refusal.sign == nullptr || !is_limit || !comes_before(refusal, death))) {
    found = death.candidates;
  } else if (refusal.sign != nullptr && (is_limit || !comes_before(requests, refusal))) {
    found = std::move(refusal.candidates);
    append(found, doubted(death.candidates));
  } else {
    found = std::move(requests.candidates);
    append(found, std::move(missing));
    append(found, doubted(death.candidates));
  }
  append(found, doubted(std::move(links.candidates)));
  return found;
}

Candidates all_causes(const Incident& incident) {
  Candidates found = causes_of_failure(incident);
  // A slow network explains a time limit or a timeout, but no other death.
  Candidates slow = fall_back(incident);
  const bool is_settled = !found.empty() && found.front().certainty > Certainty::possible;
  found.insert(is_settled ? found.end() : found.begin(), slow.begin(), slow.end());
  if (incident.log.files.empty() && !is_settled) append(found, recorded_limits(incident, {}));
  if (incident.has_failed &&
      std::ranges::all_of(found,
                          [](const Candidate& one) {
                            return one.certainty == Certainty::possible && is_network(one.cause);
                          }) &&
      incident.signs_where(is_on_wire).empty()) {
    append(found, aftermath(incident));
    sort_by_certainty(found);
  }
  const Candidates& seen = incident.inquiry.seen;
  for (auto one = seen.rbegin(); one != seen.rend(); ++one) {
    // What was seen in the kernel stands in for what the output only suggests.
    const auto same = std::ranges::find(found, one->cause, &Candidate::cause);
    Candidate merged = *one;
    if (same != found.end())
      merged.evidence.insert(merged.evidence.end(), same->evidence.begin(), same->evidence.end());
    found.insert(std::ranges::find_if(
                     found, [&](const Candidate& other) { return other.certainty <= one->certainty; }),
                 std::move(merged));
  }
  return found;
}

// One of each cause, unless it has its own evidence at another place. Once one is shown, guesses are dropped.
Candidates distinct(Candidates found) {
  Candidates kept;
  for (Candidate& candidate : found) {
    const bool is_link = (candidate.cause == Cause::link_down || candidate.cause == Cause::link_flapping) &&
                         !candidate.place.device.empty();
    const auto same = std::ranges::find_if(kept, [&](const Candidate& one) {
      return one.cause == candidate.cause && (!is_link || one.place.fits(candidate.place));
    });
    const bool adds_evidence =
        kept.empty() || std::ranges::any_of(candidate.evidence, [&kept](const Evidence& line) {
          return std::ranges::count(kept.front().evidence, line) == 0;
        });
    const bool is_idle_guess = !adds_evidence && candidate.certainty == Certainty::possible &&
                               kept.front().certainty == Certainty::shown;
    if (same == kept.end() && !is_idle_guess && kept.size() <= kMostOthers)
      kept.push_back(std::move(candidate));
  }
  return kept;
}

std::vector<Evidence> timeline(const Candidates& candidates) {
  std::vector<Evidence> lines;
  for (const Candidate& candidate : candidates) {
    for (const Evidence& line : candidate.evidence) {
      const bool is_new = std::ranges::none_of(lines, [&line](const Evidence& one) {
        return std::tie(one.time, one.node, one.source, one.text) ==
               std::tie(line.time, line.node, line.source, line.text);
      });
      if (is_new && lines.size() < kMostEvidence) lines.push_back(line);
    }
  }
  std::ranges::stable_sort(lines, {}, [](const Evidence& line) {
    return std::pair(line.time.value_or(line.latest.value_or(WallTime::max())), line.line);
  });
  return lines;
}

}  // namespace

Explanation explain(const Inquiry& inquiry) {
  const Incident incident(inquiry);
  Candidates found = distinct(all_causes(incident));
  Explanation explanation{.evidence = timeline(found), .problems = inquiry.problems};
  if (found.empty()) return explanation;
  for (Candidate& candidate : found) {
    if (candidate.remedy.empty()) candidate.remedy = usual_remedy(candidate);
  }
  for (const Symptom symptom : {Symptom::flushed, Symptom::timed_out, Symptom::peer_closed, Symptom::gave_up})
    explanation.follow_on_lines += inquiry.log.lines_of(symptom);
  const Candidate& verdict = found.front();
  explanation.fabric_is_innocent =
      verdict.certainty > Certainty::possible &&
      (verdict.cause == Cause::application || verdict.cause == Cause::peer_exited) &&
      std::ranges::none_of(found, [](const Candidate& one) { return is_network(one.cause); });
  explanation.next_step = next_step(incident, verdict);
  if (incident.when && incident.when->is_from_file &&
      std::ranges::count(explanation.evidence, "history", &Evidence::source) > 0)
    explanation.problems.push_back(
        {"time",
         "the failure's line has no time, so the history was read up to when the log was last written"});
  explanation.verdict = verdict;
  explanation.others.assign(found.begin() + 1, found.end());
  return explanation;
}

}  // namespace verbena::explain
