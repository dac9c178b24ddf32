// Word diffs. They arrive as pieces, so no recorded text can pass for a mark.
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function wordDiff({ where, pieces, more }) {
  const specs = { same: "span", removed: "del", added: "ins", omitted: "span.omitted" };
  // A change of nothing but white space would otherwise be invisible.
  const visible = (kind, text) => (kind === "same" || text.trim() ? text : text.replace(/[ \t\r\n]/g, (c) => ({ " ": "␣", "\t": "⇥", "\r": "␍", "\n": "↵\n" })[c]));
  const words = el("pre", pieces.map(([kind, text]) => el(specs[kind], visible(kind, text))));
  return el("div.diff", el("code", where), el("div", Object.assign(words, { dir: "auto" }), more > 0 && el("b.more", `and ${counted(more, "more change")}`)));
}

const wordDiffs = ({ values, more }) => [values.map(wordDiff), more > 0 && el("b.more", `and ${counted(more, "more value")}`)];
const wordsOfDiff = (diff) => diff?.values.map(({ where, pieces }) => `${where} ${pieces.map(([, text]) => text).join("")}`).join(" ") ?? "";

const legend = (was, now) => el("div.legend", el("span.removed", `− ${was}`), el("span.added", `+ ${now}`));

// What a fault did to the tools' results that a model request carries.
const resultDamage = ({ result_diff }) => result_diff && el("div.notice.warn", legend("the tool's true result", "what the model got"), wordDiffs(result_diff));

// Why retape refused a step, or what a fault did to its answer. An older trace has a miss's diff only as text.
function refusalOrDamage({ refusal, diff }) {
  if (!diff) return refusal && el("div.notice.bad", el("pre", refusal));
  if (!refusal) return el("div.notice.warn", legend("the true answer", "what the agent got"), wordDiffs(diff));
  return el("div.notice.bad", el("pre", diff.cause), legend("recorded", "sent"), wordDiffs(diff), el("pre", diff.advice));
}
