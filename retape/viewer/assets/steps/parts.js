// A step's texts and pictures. A long text shows its start and whatever the search found, and can be opened whole.
const PREVIEW = 1200, PREVIEW_LINES = 14, AROUND = 100, EXCERPTS = 20;

// The [start, end] of each place where the text has a word of the search.
function hits(text) {
  const words = searchWords().map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return words.length ? [...text.matchAll(new RegExp(words.join("|"), "gi"))].map((hit) => [hit.index, hit.index + hit[0].length]) : [];
}

function highlighted(text) {
  let reached = 0;
  const pieces = hits(text).slice(0, 1000).map(([start, end]) => [text.slice(reached, start), el("mark", text.slice(start, (reached = end)))]);
  return [pieces, text.slice(reached)];
}

// The stretches to show of a closed text.
function excerpts(text) {
  const kept = [[0, text.slice(0, PREVIEW).split("\n", PREVIEW_LINES).join("\n").length]];
  for (const [start, end] of hits(text)) {
    if (start - AROUND <= kept.at(-1)[1]) kept.at(-1)[1] = Math.max(kept.at(-1)[1], end + AROUND);
    else kept.push([start - AROUND, end + AROUND]);
    if (kept.length > EXCERPTS || kept.at(-1)[1] - kept.at(-1)[0] > 4 * PREVIEW) break;
  }
  if (text.length - kept.at(-1)[1] < AROUND) kept.at(-1)[1] = text.length;
  return kept;
}

// With a `key`, the address says whether the text is open.
function longText(text, key) {
  const node = Object.assign(el("pre"), { dir: /^\s*[[{]/.test(text) ? "ltr" : "auto" }), kept = excerpts(text);
  if (kept[0][1] === text.length) return fill(node, highlighted(text));
  const toggle = el("button.more");
  let open = isOpen(key);
  function draw() {
    node.replaceChildren();
    fill(node, open ? highlighted(text) : kept.map(([start, end]) => [highlighted(text.slice(start, end)), end < text.length && el("span.soft", "\n…\n")]));
    toggle.textContent = open ? "Show less" : `Show all ${text.length.toLocaleString("en")} characters`;
  }
  toggle.onclick = () => {
    setOpen(key, (open = !open));
    draw();
    if (!open) toggle.scrollIntoView({ block: "nearest" });
  };
  draw();
  return [node, toggle];
}

function picture(src) {
  const image = Object.assign(el("img"), { src, alt: "A recorded image" });
  const node = Object.assign(el("button.picture", image), { title: "Enlarge or shrink" });
  node.onclick = () => node.classList.toggle("whole");
  return node;
}

// `numbered` has the run's parts by their number. With it, what an earlier step showed can be unfolded.
function partRow(part, key, numbered) {
  if (part.style !== "earlier") {
    return el(`div.part.${part.style}`, el("span", part.label), el("div", longText(part.text, key), part.pictures?.map(picture)));
  }
  const repeated = () => part.repeats.flatMap(([from, to]) => numbered.slice(from, to));
  const unfolded = () => el("div", repeated().map((each, n) => partRow(each, `${key}.${n}`)));
  return el("div.earlier", numbered ? folded(part.text, unfolded, key) : el("span.soft", part.text));
}
