// A run on a page of its own, led by how it ended.
function outcomeCard({ scenario, seed, outcome, label, message, step, answer, reproduce, suite }) {
  const texts = [["answer", answer], ["reproduce", reproduce]].filter(([, text]) => text);
  return card(
    scenario ? `Scenario ${scenario}${seed === null ? "" : `, seed ${seed}`}` : "Outcome",
    el(
      "div.line",
      outcome ? badge(outcome, outcome) : el("span.soft", "not scored"),
      label && badge(outcome, spaced(label)),
      Number.isInteger(step) && link("a", `#step-${step}`, `First went wrong at #${step}`),
      suite && (served ? link("a.end", suite, "Open its suite") : el("span.soft.end", `Its suite: retape view ${suite}`)),
    ),
    !message && outcome === "failed" && el("p.soft", "The command or test itself failed. Its output is not in the trace, so look where it ran."),
    message && el("div.message", longText(message, "message")),
    texts.map(([name, text]) => partRow({ style: "other", label: name, text }, name)),
  );
}

const { score } = data;
start(() => runPage(data, "", score && (score.scenario || score.outcome) && outcomeCard(score)));
