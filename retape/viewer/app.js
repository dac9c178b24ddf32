// Lays out the data that model.py prepared. Recorded text only ever becomes text nodes.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");

function fill(node, children) {
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return fill(Object.assign(document.createElement(tag), { className: classes.join(" ") }), children);
}
function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}
const link = (spec, href, ...children) => Object.assign(el(spec, children), { href });
const styled = (node, style) => (Object.assign(node.style, style), node);
const badge = (tone, text) => el(`span.badge.${tone}`, text);
const card = (heading, ...children) => el("section.card", el("h2", heading), children);
const percent = (rate) => (rate === null ? "–" : rate > 0.999 && rate < 1 ? ">99.9%" : rate > 0 && rate < 0.001 ? "<0.1%" : `${+(rate * 100).toFixed(1)}%`);
// What stands beside a rate, where it is not nil.
const caveats = (simulated, missed) =>
  [simulated && `${percent(simulated)} simulated`, missed && `${missed} with a miss`].filter(Boolean);
const duration = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`);
const table = (head, rows) =>
  el("table", el("tr", head.map((text) => el("th", text))), rows.map((row) => el("tr", row.map((cell) => el("td", cell)))));

function marked(text) {
  const pieces = text.split(/(\[-.*?-\]|\{\+.*?\+\})/);
  return el("pre", pieces.map((piece, n) => (n % 2 ? el(piece[0] === "[" ? "del" : "ins", piece.slice(2, -2)) : piece)));
}
function folded(label, content) {
  const node = el("details", el("summary", label));
  node.addEventListener("toggle", () => node.append(content()), { once: true });
  return node;
}
// `items` are {node, text, value}; `filters` test a value.
function controls(items, filters) {
  const search = Object.assign(el("input"), { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const choice = Object.assign(el("select", Object.keys(filters).map((name) => el("option", name))), { ariaLabel: "Filter" });
  const count = el("span.soft");
  search.oninput = choice.onchange = () => {
    const wanted = search.value.toLowerCase();
    for (const item of items) {
      item.node.hidden = !filters[choice.value](item.value) || (wanted && !item.text().toLowerCase().includes(wanted));
    }
    count.textContent = `${items.filter((item) => !item.node.hidden).length} of ${items.length}`;
  };
  search.oninput();
  return el("div.line.controls", search, choice, count);
}

// A run

const troubled = (step) => step.refusal || step.broken || !step.status || step.status >= 400;

function stepCard(step, number, href, findings = []) {
  const fault = step.fault, simulated = step.source === "simulated";
  const changed = fault && (step.fault_detail || (step.source === "fault" && "answered instead of the upstream"));
  const delayed = step.timing.latency > 0 && `delayed by ${duration(step.timing.latency)}`;
  return el(
    "article.card.step",
    el(
      "div.line",
      link("a", href, `#${number}`),
      el(`b.${step.kind === "llm" ? "llm" : "tool"}`, step.title),
      badge(troubled(step) ? "bad" : "good", `${step.status ?? "no response"}${step.broken && step.status ? ", cut" : ""}`),
      simulated && badge("simulated", "simulated"),
      el("span.soft.end", [...(simulated ? [] : [step.source]), ...step.notes, duration(step.timing.seconds)].join(" · ")),
    ),
    step.basis && el("div.notice.simulated", el("span", el("b", "Simulated from"), ` ${step.basis}`)),
    fault && el("div.notice.warn", el("span", el("b", `Fault: ${fault.kind}`), [changed, delayed].filter(Boolean).map((text) => ` · ${text}`))),
    findings.map((finding) => el("div.notice.bad", el("span", el("b", `Finding: ${finding.kind}`)))),
    step.refusal && el("div.notice.bad", marked(step.refusal)),
    step.parts.map(([style, label, text]) => el(`div.part.${style}`, el("span", label), el("pre", text))),
    folded("Raw HTTP", () => el("div.pair", step.raw.map((text) => el("pre", text)))),
  );
}

function timeline(steps, prefix) {
  // Long pauses are shortened, so that the steps around them stay visible.
  const busy = steps.reduce((sum, step) => sum + step.timing.seconds, 0) / steps.length + 0.001;
  let skipped = 0, reached = 0;
  const spans = steps.map(({ timing }) => {
    skipped += Math.max(0, timing.started - reached - busy / 4);
    reached = Math.max(reached, timing.started + timing.seconds);
    skipped -= busy / 4;
    return [timing.started - skipped - busy / 4, timing.seconds + busy / 4];
  });
  const total = Math.max(...spans.map(([start, length]) => start + length));
  return el("div.timeline", steps.map((step, n) => {
    const tone = step.refusal ? "bad" : step.fault ? "warn" : step.kind === "llm" ? "llm" : "tool";
    const bar = Object.assign(link(`a.${tone}`, `#${prefix}step-${n}`), { title: `#${n} ${step.title}` });
    return styled(bar, { left: percent(spans[n][0] / total), width: percent(spans[n][1] / total), top: step.kind === "llm" ? "0" : "22px" });
  }));
}

function runPage(run, prefix = "", lead = null) {
  const { manifest } = run;
  const tones = { missed: "bad", blocked: "bad", faults: "warn", simulated: "simulated" };
  const facts = [manifest.started, "seed" in manifest && `seed ${manifest.seed}`, manifest.faults && `faults ${manifest.faults}`, manifest.on_miss && `on miss: ${manifest.on_miss}`];
  const items = run.steps.map((step, n) => {
    const findings = run.findings.filter((finding) => finding.steps.includes(n));
    const node = Object.assign(stepCard(step, n, `#${prefix}step-${n}`, findings), { id: `step-${n}` });
    return { node, value: { ...step, findings }, text: () => [step.title, step.fault?.kind, step.refusal, step.basis, step.parts].join(" ") };
  });
  return [
    el("h1", run.title),
    el(
      "div.line",
      Object.entries(run.counts).map(([name, count]) => count > 0 && badge(tones[name] ?? "soft", `${count} ${name}`)),
      run.limit && badge("bad", `passed the limit of ${run.limit}`),
      el("span.soft", facts.filter(Boolean).join(" · ")),
    ),
    lead,
    run.findings.length > 0 && card("Findings", run.findings.map((finding) =>
      el("div.line", badge("bad", finding.kind), finding.message, finding.steps.map((n) => link("a", `#${prefix}step-${n}`, `#${n}`))))),
    items.length > 0 && card("Timeline: the model above, tools below", timeline(run.steps, prefix)),
    controls(items, {
      "All steps": () => true,
      "Model calls": (step) => step.kind === "llm",
      "Tool calls": (step) => step.kind === "tool",
      Faults: (step) => step.fault,
      Simulated: (step) => step.source === "simulated",
      "Errors and misses": troubled,
      Findings: (step) => step.findings.length,
    }),
    items.map((item) => item.node),
    run.state && card("Final state", el("pre", run.state)),
    folded("Manifest", () => el("pre", JSON.stringify(manifest, null, 2))),
  ];
}

// Two runs

function comparisonPage({ title, names, sides, rows }) {
  const first = rows.findIndex((row) => row.kind !== "same");
  const items = rows.map((row, n) => {
    const steps = row.steps.map((number, side) => sides[side][number]);
    const both = () => el("div.pair", steps.map((step, side) => (step ? stepCard(step, row.steps[side], `#step-${n}`) : el("div"))));
    const node = el(
      "section.card.step",
      el("div.line", badge(row.kind, n === first ? `first divergence: ${row.kind}` : row.kind), el("b", (steps[0] ?? steps[1]).title)),
      row.changes.map((change) => el("div.notice.warn", marked(change))),
      row.kind === "same" ? folded("Show both", both) : both(),
    );
    return { node: Object.assign(node, { id: `step-${n}` }), value: row, text: () => JSON.stringify([row.changes, steps]) };
  });
  const differing = rows.filter((row) => row.kind !== "same").length;
  return [
    el("h1", title),
    el("div.soft", `${differing} of ${rows.length} steps differ. Ids, dates and temporary paths are set aside.`),
    controls(items, first < 0 ? { "All steps": () => true } : { Differences: (row) => row.kind !== "same", "All steps": () => true }),
    el("div.pair", el("b.removed", names[0]), el("b.added", names[1])),
    items.map((item) => item.node),
  ];
}

// A suite

const toneOf = (section) => (section.endsWith("clean") ? "llm" : "warn");

function bar(label, rate, tone, { unrecorded, simulated, missed, interval, success_at_most, rate_at_most }) {
  const most = success_at_most ?? rate_at_most;
  const span = (spec, from, to) => styled(el(spec), { left: `${from * 100}%`, width: `${(to - from) * 100}%` });
  const beside = [`${percent(unrecorded)} unrecorded`, ...caveats(simulated, missed)];
  const track = el(`div.track.${tone}`, span("i", 0, rate ?? 0), most && span("i.unknown", rate, most), interval && span("i.interval", ...interval));
  return el("div.bar", el("span", label), track, el("span", el("b", percent(rate), most && ` to ${percent(most)}`), el("span.soft", ` · ${beside.join(" · ")}`)));
}

// Each of `series` is a name, its rates, and the caveats of each rate. The legend has those of the last.
function lines(labels, series) {
  const x = (n) => 50 + (labels.length > 1 ? (n * 430) / (labels.length - 1) : 215), y = (rate) => 130 - rate * 120;
  const every = Math.ceil(labels.length / 6);
  const drawn = series.map(([name, rates, notes]) => {
    const points = rates.map((rate, n) => [x(n), y(rate), rate, notes[n]]).filter(([, , rate]) => typeof rate === "number");
    return svg(
      "g",
      { class: toneOf(name) },
      svg("polyline", { points: points.map(([a, b]) => `${a},${b}`).join(" "), "stroke-dasharray": name.startsWith("safety") ? "4 4" : "none" }),
      points.map(([cx, cy, rate, note]) => svg("circle", { cx, cy, r: 3 }, svg("title", {}, [`${name}: ${percent(rate)}`, ...note].join(" · ")))),
    );
  });
  return [
    svg(
      "svg",
      { viewBox: "0 0 520 152", role: "img" },
      [0, 0.5, 1].map((rate) => [svg("line", { x1: 42, x2: 490, y1: y(rate), y2: y(rate) }), svg("text", { x: 0, y: y(rate) + 4 }, percent(rate))]),
      labels.map((label, n) => n % every === 0 && svg("text", { x: x(n), y: 148, "text-anchor": "middle" }, label)),
      drawn,
    ),
    el("div.line", series.map(([name, , notes]) =>
      el(`span.${toneOf(name)}`, [`${name.startsWith("safety") ? "┅" : "━"} ${name}`, ...(notes.at(-1) ?? [])].join(" · ")))),
  ];
}

function planned({ fault, field, call, request, occurrence }) {
  return `${fault}${field ? ` of ${field}` : ""} on ${call ?? "a request"} (${request.slice(0, 8)}${occurrence > 1 ? `, occurrence ${occurrence}` : ""})`;
}

function grid(results) {
  const marks = { passed: "✓", failed: "✗", unrecorded: "?" };
  const counted = (result) => ["simulated", "missed"].filter((name) => result[name]).map((name) => `${result[name]} ${name}`);
  const cell = (result) =>
    Object.assign(link(`a.cell.${result.outcome}`, `#run-${results.indexOf(result)}/${result.step === null ? "" : `step-${result.step}`}`, marks[result.outcome], result.missed > 0 && "!"), {
      title: [`seed ${result.seed}`, result.label ?? result.outcome, ...(result.plan?.map(planned) ?? result.faults_met), ...counted(result)].join(", "),
    });
  const items = [...Map.groupBy(results, (result) => result.id)].map(([id, own]) => {
    const labels = [...new Set(own.map((result) => result.label))].filter(Boolean).join(", ");
    const cells = [true, false].map((clean) => el("td", own.filter((result) => result.clean === clean).map(cell)));
    const node = el("tr", el("td", id, " ", own[0].group && badge("soft", own[0].group)), cells, el("td.soft", labels));
    return { node, value: own, text: () => [id, labels, own.map((result) => result.faults_met)].join(" ") };
  });
  const having = (outcome) => (own) => own.some((result) => result.outcome === outcome);
  return [
    controls(items, { "All scenarios": () => true, Failed: having("failed"), Unrecorded: having("unrecorded"), "Scored with a miss": (own) => own.some((result) => result.missed) }),
    card("Scenarios by seed", fill(table(["Scenario", "Clean", "Faulted", "Failures"], []), items.map((item) => item.node))),
  ];
}

function suitePage(suite) {
  const sections = Object.entries(suite.figures);
  const counts = Object.keys(Object.assign({}, ...sections.map(([, section]) => section.pass_k)));
  const ks = counts.filter((_, n) => n % Math.ceil(counts.length / 50) === 0 || n === counts.length - 1);
  const bars = (section) =>
    Object.entries(section.recovery).sort((a, b) => a[1].rate - b[1].rate).map(([kind, met]) => bar(kind, met.rate, "tool", met));
  const [chief, ...others] = sections.filter(([, section]) => Object.keys(section.recovery).length).sort(([a], [b]) => (b === "faulted") - (a === "faulted"));
  return [
    el("h1", suite.title),
    el("div.soft", `${suite.verdict} · ${suite.started.slice(0, 19)}`),
    suite.gate && card(`Against the baseline: ${suite.gate.passed ? "passed" : "failed"}`, el("pre", suite.gate.lines.join("\n"))),
    suite.safety.length > 0 && card("Safety", table(suite.safety[0], suite.safety.slice(1))),
    el(
      "div.charts",
      el(
        "div",
        card("Success, with its 95% interval", sections.map(([name, s]) => bar(name, s.success, toneOf(name), s))),
        card("pass^k: all of k runs pass", lines(ks.map((k) => `k=${k}`), sections.map(([name, s]) => [name, ks.map((k) => s.pass_k[k]), ks.map(() => [...(s.unrecorded ? ["a lower bound"] : []), ...caveats(s.simulated, s.missed)])]))),
        card("Trend of success", lines(
          suite.trend.map((each) => each.started.slice(5, 16).replace("T", " ")),
          sections.map(([name]) => [
            name,
            suite.trend.map((each) => each.success[name]),
            suite.trend.map(({ success_at_most: most, simulated, missed }) => [
              ...(most?.[name] ? [`up to ${percent(most[name])} with unrecorded runs`] : []),
              ...caveats(simulated?.[name], missed?.[name]),
            ]),
          ]),
        )),
      ),
      chief && card(`Recovery by fault, in ${chief[0]} runs`, bars(chief[1]), others.map(([name, section]) => folded(`In ${name} runs`, () => el("div", bars(section))))),
    ),
    grid(suite.results),
    suite.table.length > 0 && card("Figures", table(suite.table[0], suite.table.slice(1)), suite.notes.map((note) => el("p.soft", note))),
  ];
}

function unpacked(text) {
  const bytes = new Blob([Uint8Array.from(atob(text), (character) => character.charCodeAt(0))]);
  return new Response(bytes.stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function resultPage(result, number) {
  const lead = card(
    `Seed ${result.seed}, ${result.plan?.map(planned).join(", then ") || (result.faults ?? "clean")}`,
    el("div.line", badge(result.outcome, result.label ?? result.outcome), link("a.end", "#", "Back to the suite")),
    result.message && marked(result.message),
    [["answer", result.answer], ["reproduce", result.reproduce]].map(([label, text]) => text && el("div.part", el("span", label), el("pre", text))),
  );
  if (result.run) return runPage(await unpacked(result.run), `run-${number}/`, lead);
  return [el("h1", result.id), lead, el("p.soft", result.private ? "This run's trace is left out, because it may hold a private value." : "This run's trace is not in this folder's history.")];
}

// The history

function historyPage({ title, runs, suites }) {
  const compare = Object.assign(el("button", "Compare two"), { disabled: true });
  const chosen = [];
  compare.onclick = () => location.assign(chosen.join("-"));
  const items = runs.map((run) => {
    const box = Object.assign(el("input"), { type: "checkbox", ariaLabel: "Compare" });
    box.onchange = () => {
      box.checked ? chosen.push(run.id) : chosen.splice(chosen.indexOf(run.id), 1);
      compare.disabled = chosen.length !== 2;
    };
    const cells = [box, link("a", run.id, run.title), run.started, `${run.faults ?? "clean"}, seed ${run.seed}`, el(run.status ? "span.bad" : "span", run.counts)];
    return { node: el("tr", cells.map((cell) => el("td", cell))), value: run, text: () => Object.values(run).join(" ") };
  });
  return [
    el("h1", title),
    runs.length + suites.length === 0 && el("p.soft", "No run yet. Record or replay something in this folder."),
    suites.length > 0 && card("Suites", table(["Started", "Files", "Result"], suites.slice(0, 30).map((each) => [link("a", each.id, each.started.slice(0, 19)), each.files, each.verdict]))),
    fill(controls(items, { "All runs": () => true, "With faults": (run) => run.faults, Failed: (run) => run.status }), [compare]),
    card("Runs", fill(table(["", "Run", "Started", "World", "Counts"], []), items.map((item) => item.node))),
  ];
}

const pages = { run: runPage, comparison: comparisonPage, suite: suitePage, history: historyPage };
let shown = null;

async function route() {
  const [, number = "", step] = location.hash.match(/^#?(?:run-(\d+)\/)?(step-\d+)?/);
  if (number !== shown) {
    const result = data.results?.[number];
    const content = result ? await resultPage(result, number) : pages[data.page](data);
    shown = number;
    main.replaceChildren();
    fill(main, content);
    scrollTo(0, 0);
  }
  document.querySelector(".chosen")?.classList.remove("chosen");
  const target = step && document.getElementById(step);
  if (target) {
    target.hidden = false;
    target.classList.add("chosen");
    target.scrollIntoView({ block: "nearest" });
  }
}
document.title = `${data.title} · retape`;
addEventListener("hashchange", route);
route();
