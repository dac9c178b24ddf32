// Two runs, side by side.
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

start(() => comparisonPage(data));
