// The runs and suites that this folder has kept.
const FIRST = { suites: 5, runs: 200 }; // how many of each are drawn until the reader asks for more
const inWords = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const dateText = ({ started }) => (isNaN(new Date(started)) ? "" : `${localStamp(started)} ${inWords.format(new Date(started))}`);
const suitesById = new Map(data.suites.map((suite) => [suite.id, suite]));

const suiteText = (suite) => [suite.id, suite.files, suite.agent, suite.faults ?? "clean", suite.options, suite.explored ? "explore" : "", dateText(suite)].join(" ");
const runText = (run) =>
  [run.id, run.title, "seed", run.seed, run.faults ?? "clean", run.outcome, run.label, spaced(run.label ?? ""), run.message, run.findings, run.counts, run.judge ? "judge" : "", run.labels, run.suite, suitesById.get(run.suite)?.agent, dateText(run)].join(" ");

// A miss fails a run, so what is unrecorded counts as failed too.
const FILTERS = {
  "All runs": () => true,
  Failed: (outcomes) => outcomes.failed || outcomes.unrecorded,
  Unrecorded: (outcomes) => outcomes.unrecorded,
  Passed: (outcomes) => outcomes.passed && !outcomes.failed && !outcomes.unrecorded,
  "With faults": (_, entry) => entry.faults,
};

function suiteEntry(suite) {
  const facts = [suite.agent ?? "agent not recorded", suite.faults ? `faults ${suite.faults}` : "no faults", ...(suite.options ?? [])];
  const outcomes = suite.outcomes ? ["passed", "failed", "unrecorded"].map((name) => suite.outcomes[name] > 0 && badge(name, `${suite.outcomes[name]} ${name}`)) : suite.verdict;
  const title = el("div.line", link("a.name", suite.id, suite.files || "Suite"), suite.explored && badge("soft", "explore"), outcomes, suite.verdict?.match(/the gate \w+/)?.[0]);
  return el("div.entry.suite", el("div", title, el("div.soft", facts.join(" · "))), el("time", localStamp(suite.started)));
}

function runEntry(run, box) {
  const suite = suitesById.get(run.suite);
  const facts = [run.seed !== null && `seed ${run.seed}`, run.faults ? `faults ${run.faults}` : "clean", suite?.agent, run.counts?.replace(/\b1 faults/, "1 fault")];
  const title = el(
    "div.line",
    link("a.name", run.id, run.title ?? "run"),
    run.judge && badge("soft", "judge"),
    run.outcome && badge(run.outcome, run.outcome + (run.label ? `: ${spaced(run.label)}` : "")),
    run.findings.map((kind) => badge("warn", kind)),
  );
  const about = el("div.soft", facts.filter(Boolean).join(" · "), suite && [" · ", link("a", suite.id, "its suite")]);
  return el("div.entry.run", box, el("div", title, about, run.message && el("div.why", gist(run))), el("time", localStamp(run.started)));
}

// The newest of `found`, and a button for more. How many are drawn is kept in the address, under `name`.
function listed(name, found, entry, redraw) {
  const most = Number(recall(name)) || FIRST[name], next = Math.min(found.length, most + 1000);
  const more = Object.assign(el("button", next === found.length ? `Show all ${name}` : `Show more ${name}`), { onclick: () => (remember({ [name]: next }), redraw()) });
  return [
    found.slice(0, most).map(entry),
    found.length === 0 && el("p.soft", `No ${name} match.`),
    found.length > most && el("div.line.more", el("span.soft", `The newest ${most} of ${found.length}`), more),
  ];
}

// The ticks are kept in the address in the order in which they were set. A third takes the place of the first.
function ticking(runs) {
  const known = new Set(runs.map((run) => run.id));
  let ticked = recall("ticked").split("-").filter((id) => known.has(id)).slice(-2);
  const compare = Object.assign(el("button", "Compare two"), { disabled: ticked.length < 2, onclick: () => location.assign(ticked.join("-")) });
  function tick({ target }) {
    ticked = [...ticked.filter((id) => id !== target.value), ...(target.checked ? [target.value] : [])].slice(-2);
    remember({ ticked: ticked.join("-") });
    for (const box of main.querySelectorAll(".entry input")) box.checked = ticked.includes(box.value);
    compare.disabled = ticked.length < 2;
  }
  const box = (run) => Object.assign(el("input"), { type: "checkbox", ariaLabel: "Compare", autocomplete: "off", value: run.id, checked: ticked.includes(run.id), onchange: tick });
  return { compare, box };
}

function historyPage({ title, runs, suites }) {
  // There may be many thousands, so the controls only mark them, and `redraw` makes rows for the first that are left.
  const items = runs.map((run) => ({ node: { hidden: false }, value: run, text: () => runText(run) }));
  const filters = Object.entries(FILTERS).map(([name, test]) => [name, (run) => test({ [run.outcome]: 1 }, run) && hasSoughtSeed(run.seed)]);
  const bar = controls(items, Object.fromEntries(filters)), { compare, box } = ticking(runs);
  const suiteList = el("div"), runList = el("div");
  function redraw() {
    const test = FILTERS[bar.querySelector("select").value], words = searchWords();
    const foundSuites = suites.filter((suite) => test(suite.outcomes ?? {}, suite) && words.every((word) => suiteText(suite).toLowerCase().includes(word)));
    const foundRuns = items.filter((item) => !item.node.hidden).map((item) => item.value);
    suiteList.replaceChildren(el("div", listed("suites", foundSuites, suiteEntry, redraw)));
    runList.replaceChildren(el("div", listed("runs", foundRuns, (run) => runEntry(run, box(run)), redraw)));
  }
  // The search box also sends `change` as it loses the focus, and a redraw then would swallow the click on a row.
  bar.oninput = bar.onchange = (event) => (event.type === "input" || event.target.matches("select")) && redraw();
  redraw();
  if (runs.length + suites.length === 0) return [el("h1", title), el("p.soft", "No run yet. Record or replay something in this folder.")];
  return [
    el("h1", title),
    el("div.soft", `Times are in your time zone, ${inWords.resolvedOptions().timeZone}.`),
    fill(bar, [compare]),
    suites.length > 0 && card("Suites", suiteList),
    card("Runs", runList),
  ];
}

start(() => historyPage(data));
