// A cell stands for one run. The search and the filter act on cells.
const results = data.results;
results.forEach((result, number) => (result.number = number));
data.explored?.causes.forEach((cause, n) => cause.runs.forEach((number) => (results[number].cause = n + 1)));

const MARKS = { passed: "✓", failed: "✗", unrecorded: "?" };
const outcomeOf = (result) => (result.outcome === "passed" && result.plan.length ? "survived" : result.outcome);
const faultsOf = (result) => result.plan.join(", then ") || (result.faults ? `faults ${result.faults}` : "clean");

const kindsOf = (pick) => [...new Set(results.flatMap(pick))].filter(Boolean).sort();
const RUN_TESTS = new Map([
  ["All runs", () => true],
  ["Failed", (result) => result.outcome === "failed"],
  ["Unrecorded", (result) => result.outcome === "unrecorded"],
  ["With findings", (result) => result.findings.length],
  ["Scored with a miss", (result) => result.missed],
  ...kindsOf((result) => result.label).map((label) => [`Failure: ${label}`, (result) => result.label === label]),
  ...kindsOf((result) => result.findings).map((kind) => [`Finding: ${kind}`, (result) => result.findings.includes(kind)]),
  ...(data.explored?.causes ?? []).map((_, n) => [`Cause ${n + 1}`, (result) => result.cause === n + 1]),
]);
const RUN_FILTERS = Object.fromEntries([...RUN_TESTS].map(([name, test]) => [name, (result) => test(result) && hasSoughtSeed(result.seed)]));
const resultText = (result) =>
  [result.id, result.group, result.tags, "seed", result.seed, outcomeOf(result), result.label, spaced(result.label ?? ""), result.findings, result.findings.map(spaced), result.faults ?? "clean", result.faults_met, result.plan, result.message].join(" ");

// A run's address holds the front page's controls in `from`, so that the way back finds them as they were.
const runHash = (number, anchor, from) => hashOf({ view: `run-${number}`, anchor, query: from && String(new URLSearchParams({ from })) });

function cellOf(result, text) {
  const step = result.struck ?? result.step, anchor = step === null ? "" : `step-${step}`;
  const counted = ["simulated", "missed"].filter((name) => result[name]).map((name) => `${result[name]} ${name}`);
  const facts = [`seed ${result.seed}`, outcomeOf(result), result.label, ...result.findings, ...(result.plan.length ? result.plan : result.faults_met), ...counted];
  const node = link(`a.cell.${result.outcome}`, runHash(result.number, anchor, current.query), MARKS[result.outcome], result.missed > 0 && "!", text && el("small", text));
  node.onclick = () => {
    node.href = runHash(result.number, anchor, current.query);
    history.replaceState(null, "", hashOf({ ...current, anchor: node.id })); // Back then returns to this cell
  };
  Object.assign(node, { id: `cell-${result.number}`, title: facts.filter(Boolean).join(", ") });
  return { node, value: result, text: () => resultText(result) };
}

function seedGrid(cells) {
  const anyFaulted = results.some((result) => !result.clean);
  const rows = [...Map.groupBy(results, (result) => result.id)].map(([id, own]) => {
    const distinct = (pick) => [...new Set(own.flatMap(pick))].filter(Boolean);
    const part = (clean) => el("div.cells", own.filter((result) => result.clean === clean).map((result) => cells[result.number].node));
    const why = [distinct((result) => result.label).map((label) => badge("failed", spaced(label))), distinct((result) => result.findings).map((kind) => badge("warn", kind))];
    return el("div.scenario", el("div", id, " ", own[0].group && badge("soft", own[0].group)), part(true), part(false), el("div.line", why));
  });
  const head = el("div.scenario.head.soft", ["Scenario", "Clean", anyFaulted && "Faulted", "Failures and findings"].map((text) => el("div", text)));
  return card("Scenarios by seed", el("p.soft.legend", "✓ passed · ✗ failed · ? unrecorded. The number is the seed."), el(anyFaulted ? "div" : "div.only-clean", head, rows));
}

// Each kind of finding and of failure, with a link that leaves just its runs.
function troubles() {
  const tally = (sort, tone) =>
    [...RUN_TESTS]
      .filter(([filter]) => filter.startsWith(sort))
      .map(([filter, test]) => [filter, results.filter(test)])
      .sort((a, b) => b[1].length - a[1].length)
      .map(([filter, met]) => {
        const passed = met.filter((result) => result.outcome === "passed").length;
        const where = `${plural(met.length, "run")} in ${plural(new Set(met.map((result) => result.id)).size, "scenario")}`;
        const href = `#runs?${new URLSearchParams({ filter })}`;
        return el("div.line", link(`a.badge.${tone}`, href, filter.slice(sort.length)), el("span", link("a", href, where), passed > 0 && `, of which ${passed} passed`));
      });
  const failures = tally("Failure: ", "failed"), findings = tally("Finding: ", "warn");
  return el("div.charts", failures.length > 0 && card("Failures", failures), findings.length > 0 && card("Findings", findings));
}
