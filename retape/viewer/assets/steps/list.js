// A run's steps with their search. A step is drawn when it comes near the screen, so that a thousand open at once.
const NEAR = 25; // steps that are drawn at once: at the top, and on each side of the chosen one

function stepList(run, prefix) {
  const numbered = run.steps.flatMap((step) => step.parts.filter((part) => "number" in part));
  const watcher = new IntersectionObserver((entries) => entries.forEach((entry) => entry.isIntersecting && byNode.get(entry.target).draw()), { rootMargin: "1500px" });
  const items = run.steps.map((step, n) => {
    const findings = findingsAt(run, n);
    const node = Object.assign(el("article.card.step.undrawn"), { id: `step-${n}` });
    function draw() {
      if (!node.classList.contains("undrawn")) return;
      node.classList.remove("undrawn");
      node.replaceChildren(...stepCard(run, n, `#${prefix}step-${n}`, numbered).childNodes);
      watcher.unobserve(node);
    }
    return { node, draw, value: { ...step, findings }, text: () => stepText(step, findings) };
  });
  const byNode = new Map(items.map((item) => [item.node, item]));
  const visible = () => items.filter((item) => !item.node.hidden);
  const nothing = el("p.soft", items.length ? "No step matches." : "This run made no request.");

  // What a step shows depends on the search.
  function redraw() {
    for (const { node } of items) {
      node.classList.add("undrawn");
      node.replaceChildren();
      watcher.unobserve(node);
      if (!node.hidden) watcher.observe(node);
    }
    visible().slice(0, NEAR).forEach((item) => item.draw());
    nothing.hidden = visible().length > 0;
  }
  const bar = controls(items, {
    "All steps": () => true,
    "Model calls": (step) => step.kind === "llm",
    "Tool calls": (step) => step.kind === "tool",
    Faults: (step) => step.fault,
    Simulated: (step) => step.source === "simulated",
    "Errors and misses": troubled,
    Findings: (step) => step.findings.length,
  });
  const list = el("div", nothing, items.map((item) => item.node));
  bar.addEventListener("filtered", () => {
    redraw();
    if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
  });
  list.addEventListener("choose", ({ target }) => {
    const shown = visible(), at = shown.indexOf(byNode.get(target));
    shown.slice(Math.max(0, at - NEAR), at + NEAR).forEach((item) => item.draw());
  });
  addEventListener("beforeprint", () => list.isConnected && visible().forEach((item) => item.draw()));
  redraw();
  return [bar, list];
}
