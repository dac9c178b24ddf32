// A suite report: its front page, and each run within it.
const tableCard = ([title, [head, ...rows]], ...more) => card(title, scrolling(table(head, rows)), more);

function facts({ agent, files, faults, options, started }) {
  const seeds = [...new Set(results.map((result) => result.seed))].sort((a, b) => a - b);
  const isRange = seeds.length > 2 && seeds.at(-1) - seeds[0] === seeds.length - 1;
  const named = { Agent: agent ?? "not recorded", Profile: faults ?? "none", Seeds: isRange ? `${seeds[0]} to ${seeds.at(-1)}` : seeds.join(", "), Options: options.join(" "), Files: files, Started: localStamp(started) };
  return el("div.line.facts", Object.entries(named).map(([name, value]) => value && el("span", el("span.soft", `${name} `), value)));
}

function suitePage(suite) {
  const cells = results.map((result) => cellOf(result, suite.explored ? result.cause : result.seed));
  const bar = fill(controls(cells, RUN_FILTERS), [canRate && rateButton()]);
  const runs = Object.assign(el("div", bar, suite.explored ? mapCards(suite.explored, cells) : seedGrid(cells)), { id: "runs" });
  const figures = el("div.columns", charts(suite), [...suite.tables.slice(0, -1), ...judging.tables].map((each) => tableCard(each)));
  return [
    el("h1", suite.title),
    el("div.line", suite.verdict, link("a", "#runs", suite.explored ? "Go to the map" : "Go to the runs")),
    facts(suite.heading),
    suite.gate && card(`Against the baseline: ${suite.gate.passed ? "passed" : "failed"}`, el("pre", suite.gate.lines.join("\n"))),
    suite.explored && causesCard(suite.explored),
    troubles(),
    suite.explored ? [runs, figures] : [figures, runs],
    suite.tables.length > 0 && tableCard(suite.tables.at(-1), suite.notes.map((note) => el("p.soft", note))),
  ];
}

async function resultPage(result) {
  const part = (label, text) => text && el("div.part", el("span", label), Object.assign(el("pre", text), { dir: "auto" }));
  const back = hashOf({ view: "", anchor: `cell-${result.number}`, query: recall("from") });
  const rated = el("div", ratingsOf(result));
  const lead = card(
    `Seed ${result.seed}, ${faultsOf(result)}`,
    el("div.line", badge(result.outcome, outcomeOf(result) + (result.label ? `: ${spaced(result.label)}` : "")), result.step !== null && result.run && link("a", `#run-${result.number}/step-${result.step}`, `at step ${result.step}`), link("a.end", back, "Back to the suite")),
    result.cause && el("div", `Cause ${result.cause}: ${data.explored.causes[result.cause - 1].heading}`),
    result.message && el("pre", result.message),
    result.dialogue.map((turn) => [part("input", turn.input), part("answer", turn.answer)]),
    part("judge", Object.entries(result.judge).map(([name, score]) => `${name} ${score}`).join(" · ")),
    part("reproduce", result.reproduce),
    rated,
  );
  const missing = result.private ? "This run's trace is left out, because it may hold a private value." : "This run's trace is not in this folder's history.";
  const shown = result.run ? await runPage(await unpacked(result.run), `run-${result.number}/`, lead) : [el("h1", result.id), lead, el("p.soft", missing)];
  return [shown, canRate && ratingBar(result, () => rated.replaceChildren(...ratingsOf(result)))];
}

const canRate = served;
const ratingsRead = canRate && exchangeRatings();
start(async (view) => {
  onKey = null;
  await ratingsRead;
  const result = results[view.match(/^run-(\d+)$/)?.[1]];
  if (result) return resultPage(result);
  return [view && el("div.notice.warn", el("span", `There is no ${view.replace("-", " ")} in this report.`)), suitePage(data)];
});
