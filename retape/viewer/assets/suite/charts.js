// The bars and lines of a suite's figures.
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

function trendCard(trend, sections) {
  const notes = (name) => trend.map(({ success_at_most: most, simulated, missed }) => [
    ...(most?.[name] ? [`up to ${percent(most[name])} with unrecorded runs`] : []),
    ...caveats(simulated?.[name], missed?.[name]),
  ]);
  return card(
    "Trend of success",
    lines(trend.map((each) => localStamp(each.started).slice(5, 16)), sections.map(([name]) => [name, trend.map((each) => each.success[name]), notes(name)])),
    el("p.soft.legend", `${plural(trend.length, "result")} with this agent, these files, this profile and these options.`),
  );
}

function charts(suite) {
  const sections = Object.entries(suite.figures);
  const counts = Object.keys(Object.assign({}, ...sections.map(([, section]) => section.pass_k)));
  const ks = counts.filter((_, n) => n % Math.ceil(counts.length / 50) === 0 || n === counts.length - 1);
  const passK = ([name, s]) => [name, ks.map((k) => s.pass_k[k]), ks.map(() => [...(s.unrecorded ? ["a lower bound"] : []), ...caveats(s.simulated, s.missed)])];
  const recovery = sections
    .filter(([, section]) => Object.keys(section.recovery).length)
    .sort(([a], [b]) => (b === "faulted") - (a === "faulted"))
    .map(([name, section]) => card(`Recovery by fault, in ${name} runs`, Object.entries(section.recovery).sort((a, b) => a[1].rate - b[1].rate).map(([kind, met]) => bar(kind, met.rate, "tool", met))));
  return [
    card("Success, with its 95% interval", sections.map(([name, s]) => bar(name, s.success, toneOf(name), s))),
    card("pass^k: all of k runs pass", lines(ks.map((k) => `k=${k}`), sections.map(passK))),
    trendCard(suite.trend, sections),
    recovery,
  ];
}
