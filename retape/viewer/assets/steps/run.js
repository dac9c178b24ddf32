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
  return el(steps.length > 150 ? "div.timeline" : "div.timeline.few", steps.map((step, n) => {
    const tone = step.refusal ? "bad" : step.fault ? "warn" : step.failed ? "bad" : step.source === "simulated" ? "simulated" : step.kind === "llm" ? "llm" : "tool";
    const bar = Object.assign(link(`a.${tone}`, `#${prefix}step-${n}`), { title: `#${n} ${step.title}` });
    return styled(bar, { left: `${(100 * spans[n][0]) / total}%`, width: `${(100 * spans[n][1]) / total}%`, top: step.kind === "llm" ? "0" : "22px" });
  }));
}

// `lead` says how the run ended. For a scenario it has the seed that the user typed, from which the manifest's is derived.
function runPage(run, prefix = "", lead = null) {
  const { manifest } = run;
  const tones = { missed: "bad", blocked: "bad", faults: "warn", simulated: "simulated" };
  const isDerived = manifest.labels?.scenario && (!run.score || run.score.scenario);
  const facts = [
    manifest.started && localStamp(manifest.started),
    run.seed !== null && !isDerived && `seed ${run.seed}`,
    manifest.faults && `faults ${manifest.faults}`,
    manifest.on_miss && `on miss: ${manifest.on_miss}`,
  ];
  return [
    el("h1", run.title),
    el(
      "div.line",
      Object.entries(run.counts).map(([name, count]) => count > 0 && badge(tones[name] ?? "soft", name === "faults" ? plural(count, "fault") : `${count} ${name}`)),
      run.limit && badge("bad", `passed the limit of ${run.limit}`),
      el("span.soft", facts.filter(Boolean).join(" · ")),
    ),
    lead,
    run.findings.length > 0 && card("Findings", run.findings.map((finding) =>
      el("div.line", badge("bad", finding.kind), finding.message, finding.steps.map((n) => link("a", `#${prefix}step-${n}`, `#${n}`))))),
    stateCard(run),
    run.steps.length > 0 && card("Timeline: the model above, tools below", timeline(run.steps, prefix)),
    stepList(run, prefix),
    folded("Manifest", () => el("pre", run.manifest_text), "manifest"),
  ];
}
