// Two runs, side by side. `#step-B3` is step 3 of the second run, and `#B/step-3` is the same step within its own run.
const LETTERS = ["A", "B"];
const DRAWN_AT_ONCE = 100; // differing rows. The others wait until they come near the screen.
const letter = (side) => badge(side ? "added" : "removed", LETTERS[side]);
const anchorOf = (side, number) => `step-${LETTERS[side]}${number}`;
const firstAnchor = ({ steps }) => (steps[0] === null ? anchorOf(1, steps[1]) : anchorOf(0, steps[0]));
const stepsOf = (row) => row.steps.map((number, side) => data.sides[side].run.steps[number]);
const numbersOf = (row) => row.steps.map((number, side) => number !== null && `${LETTERS[side]} #${number}`).filter(Boolean).join(", ");

function sideCard({ title, conditions, started, id, run }, side) {
  const facts = [conditions, started && localStamp(started), counted(run.steps.length, "step"), id && `run ${id}`];
  return el(
    "section.card.side",
    el("div.line", letter(side), el("b", title), link("a.end", `#${LETTERS[side]}/`, "Whole run")),
    el("div.soft", facts.filter(Boolean).join(" · ")),
  );
}

function half(step, number, side) {
  if (!step) return [el("div.line", letter(side), el("span.soft", "has no such step"))];
  return [
    el("div.line", letter(side), link("a.end", `#${LETTERS[side]}/step-${number}`, "Show in its run")),
    stepCard(data.sides[side].run, number, `#${anchorOf(side, number)}`),
  ];
}

function changesOf(row) {
  const source = data.rows[row.carried_from];
  return row.kind === "changed" && el(
    "div.notice.warn.changes",
    wordDiffs(row.diff),
    source && el("div", `${counted(row.carried, "earlier change")} carried along, from `, link("a", `#${firstAnchor(source)}`, numbersOf(source))),
  );
}

// Returns the row's element and a function that draws its two steps. A row that is the same shows them only when opened.
function rowCard(row, isFirst) {
  const steps = stepsOf(row), name = firstAnchor(row).replace("step-", "");
  const halves = row.steps.map((number, side) => Object.assign(el("div.half"), number !== null && { id: anchorOf(side, number) }));
  const kind = { removed: "only in A", added: "only in B" }[row.kind] ?? row.kind;
  const heading = [badge(row.kind, isFirst ? `first divergence: ${kind}` : kind), el("b", (steps[0] ?? steps[1]).title), el("span.soft.end", numbersOf(row))];
  const pair = el("div.pair", halves);
  const draw = () => halves[0].hasChildNodes() || halves.forEach((node, side) => fill(node, half(steps[side], row.steps[side], side)));
  const fold = row.kind === "same" && folded("Show both", () => void draw(), name, pair);
  const node = el("section.card.row", el("div.line", heading), changesOf(row), fold || pair);
  if (row.steps[0] !== null) node.id = `step-${row.steps[0]}`;
  node.addEventListener("choose", () => {
    node.hidden = false;
    draw();
    if (fold) fold.open = true;
    queueMicrotask(() => node.scrollIntoView({ block: "start" })); // the changes stand above the chosen step
  });
  return { node, draw };
}

function comparisonPage({ title, sides, rows }) {
  const differing = rows.filter((row) => row.kind !== "same"), [first] = differing;
  const waiting = new Map();
  const nearby = new IntersectionObserver((entries) => entries.forEach((entry) => entry.isIntersecting && waiting.get(entry.target)()), { rootMargin: "100%" });
  const items = rows.map((row) => {
    const { node, draw } = rowCard(row, row === first);
    if (row.kind !== "same") {
      waiting.set(node, draw);
      waiting.size <= DRAWN_AT_ONCE ? draw() : nearby.observe(node);
    }
    const words = (step) => step && stepText(step);
    return { node, value: row, text: () => [wordsOfDiff(row.diff), stepsOf(row).map(words)].join(" ") };
  });
  const all = { "All steps": () => true }, only = (kind) => (row) => row.kind === kind;
  const filters = { Differences: (row) => row.kind !== "same", ...all, Changed: only("changed"), "Only in A": only("removed"), "Only in B": only("added") };
  return [
    el("h1", title),
    el(
      "div.soft",
      first ? [`${differing.length} of ${counted(rows.length, "step")} differ, first at `, link("a", `#${firstAnchor(first)}`, numbersOf(first))] : `No difference in ${counted(rows.length, "step")}`,
      ". Ids, dates and temporary paths are set aside.",
    ),
    el("div.pair", sides.map(sideCard)),
    controls(items, first ? filters : all),
    items.map((item) => item.node),
  ];
}

start((view) => {
  const side = LETTERS.indexOf(view);
  if (side < 0) return comparisonPage(data);
  return runPage(data.sides[side].run, `${view}/`, el("p.line", letter(side), link("a", "#", "Back to the comparison")));
});
