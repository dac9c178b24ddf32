// A whole run, on its own page or inside a suite report.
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
