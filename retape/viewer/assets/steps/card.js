// One step, as a run and a comparison show it.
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
    refusalOrDamage(step),
    step.parts.map(([style, label, text]) => el(`div.part.${style}`, el("span", label), el("pre", text))),
    folded("Raw HTTP", () => el("div.pair", step.raw.map((text) => el("pre", text)))),
  );
}
