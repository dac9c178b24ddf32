// What `retape explore` found: the causes, and each scenario's calls against the faults that were tried.
function causesCard({ causes, conclusion }) {
  const cause = ({ heading, runs }, n) => {
    const first = results[runs[0]], step = first.struck ?? first.step;
    return el(
      "div.notice.bad",
      el("div", el("b", `Cause ${n + 1}: `), heading),
      el("div.soft.brief", `${first.id}: ${gist(first)}`),
      el("div.line", link("a", runHash(first.number, step === null ? "" : `step-${step}`, ""), "Open a run"), link("a", `#runs?filter=Cause+${n + 1}`, "Show on the map")),
    );
  };
  return card(causes.length ? "Failures by cause" : "What was tried", conclusion.map((line) => el("div", line)), causes.map(cause));
}

function mapCards({ maps }, cells) {
  const nodes = (numbers) => numbers.map((number) => cells[number].node);
  const grid = ({ after, faults, rows }) =>
    el(
      "div.grid",
      after.length > 0 && el("h3", `After ${after.join(", then ")}`),
      scrolling(el(
        "table.map",
        el("tr", el("th", "Call"), faults.map((fault) => el("th", el("span.fault", fault)))),
        rows.map((row) => el("tr", el("th", row.step !== null && el("span.soft", `#${row.step} `), row.call), row.cells.map((numbers) => el("td", numbers.length ? nodes(numbers) : el("span.soft", "·"))))),
      )),
    );
  const map = ({ id, seed, clean, grids, untried }) =>
    el(
      "section.card.explored",
      el("div.line", el("b", id), el("span.soft", `seed ${seed} · without a fault:`), nodes(clean), untried > 0 && badge("warn", `${plural(untried, "plan")} untried`)),
      grids.map(grid),
    );
  return [el("p.soft.legend", "✓ survived · ✗ failed, with the number of its cause · ? unrecorded · a dot: not tried, or the fault does not apply. Several marks are several fields or settings."), maps.map(map)];
}
