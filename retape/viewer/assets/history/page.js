// The runs and suites that this folder has kept.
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

start(() => historyPage(data));
