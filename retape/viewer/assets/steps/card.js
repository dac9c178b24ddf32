// One step, as a run and a comparison show it.
const troubled = (step) => step.refusal || step.failed;
const findingsAt = (run, number) => run.findings.filter((finding) => finding.steps.includes(number));

function stepStatus(step) {
  if (step.function && step.status) return step.refusal ? "not answered" : step.failed ? "raised" : "returned";
  if (!step.status) return "no response";
  return step.broken ? `${step.status}, cut` : step.failed && step.status < 400 ? `${step.status}, failed` : step.status;
}

// All that a search looks through.
const stepText = (step, findings = []) =>
  [
    [step.title, stepStatus(step), step.source, step.notes, step.fault?.kind, step.fault_detail, step.refusal, wordsOfDiff(step.diff), wordsOfDiff(step.result_diff), step.basis],
    findings.map((finding) => [finding.kind, finding.message]),
    step.parts.map((part) => part.style !== "earlier" && [part.label, part.text]),
  ].flat(Infinity).filter(Boolean).join("\n");

// Within a run, `numbered` has its parts by their number, and the address keeps what is opened.
function stepCard(run, number, href, numbered = null) {
  const step = run.steps[number], findings = findingsAt(run, number);
  const fault = step.fault, simulated = step.source === "simulated";
  const changed = fault && (step.fault_detail || (step.source === "fault" && "answered instead of the upstream"));
  const delayed = step.timing.latency > 0 && `delayed by ${duration(step.timing.latency)}`;
  const key = (name) => numbered && `${number}.${name}`;
  return el(
    "article.card.step",
    el(
      "div.line",
      link("a", href, `#${number}`),
      el(`b.${step.kind === "llm" ? "llm" : "tool"}`, highlighted(step.title)),
      badge(troubled(step) ? "bad" : "good", stepStatus(step)),
      simulated && badge("simulated", "simulated"),
      el("span.soft.end", [...(simulated ? [] : [step.source]), ...step.notes, duration(step.timing.seconds)].join(" · ")),
    ),
    step.basis && el("div.notice.simulated", el("span", el("b", "Simulated from"), ` ${step.basis}`)),
    fault && el("div.notice.warn", el("span", el("b", `Fault: ${fault.kind}`), [changed, delayed].filter(Boolean).map((text) => ` · ${text}`))),
    findings.map((finding) => el("div.notice.bad", el("span", el("b", `Finding: ${finding.kind}`), ` · ${finding.message}`))),
    resultDamage(step),
    refusalOrDamage(step),
    step.parts.map((part, n) => partRow(part, key(n), numbered)),
    folded(step.function ? "Raw call" : "Raw HTTP", () => rawPair(run, number, key("raw")), key("raw")),
  );
}
