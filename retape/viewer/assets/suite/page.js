// A suite report.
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

start((view) => {
  const number = view.match(/^run-(\d+)$/)?.[1];
  return data.results[number] ? resultPage(data.results[number], number) : suitePage(data);
});
