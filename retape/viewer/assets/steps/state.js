// What a run changed in the records of its state and its world.
function stateCard({ changes, state }) {
  if (!state && !changes?.length) return null;
  const tones = { added: "good", removed: "bad", changed: "warn", unknown: "soft" };
  const field = ([name, before, after]) =>
    el("pre", el("span.soft", `${name} `), before !== null && el("del", before), before !== null && after !== null && " → ", after !== null && el("ins", after));
  const record = (change) =>
    el("div.line.change", badge(tones[change.kind], change.kind === "unknown" ? "may have changed" : change.kind), el("b", change.record), change.fields.map(field));
  const rest = changes?.slice(20) ?? [];
  const node = card(
    "What changed in the state",
    !changes?.length && el("div.soft", changes ? "Nothing." : "This trace has only the final state."),
    changes?.slice(0, 20).map(record),
    rest.length > 0 && folded(`${rest.length} more records`, () => el("div", rest.map(record)), "changes"),
    state && folded("Final state", () => el("pre", state), "state"),
  );
  return Object.assign(node, { id: "state" });
}
