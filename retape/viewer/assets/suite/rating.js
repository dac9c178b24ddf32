// People's ratings. Only a page that `retape view` serves can save one.
const VERDICTS = { 1: "right", 2: "partly_right", 3: "wrong" };
const RATING_TONES = { right: "good", partly_right: "warn", wrong: "bad" };
let judging = data.judging, ratingProblem = "";
let onKey = null; // of the run that is shown

async function exchangeRatings(given) {
  const sending = given && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(given), referrerPolicy: "same-origin" };
  try {
    const response = await fetch(`${location.pathname}?ratings`, sending);
    if (response.ok) judging = fetched.judging = await response.json();
    ratingProblem = response.ok ? "" : await response.text();
  } catch {
    ratingProblem = "retape view does not answer. Start it again.";
  }
  return !ratingProblem;
}

const answerKey = (result) => `${result.answer_id} ${result.id}`;
const givenTo = (result) => judging.ratings[answerKey(result)] ?? [];
const ownRating = (result) => givenTo(result).find((each) => each.by === judging.by);
const ratingsOf = (result) =>
  givenTo(result).map(({ by, rating, note }) => el("div.line", badge(RATING_TONES[rating], spaced(rating)), by && el("span.soft", by), note));

// The runs to go through: those that the front page's search and filter left.
function queueOf(from) {
  const asked = new URLSearchParams(from), query = (asked.get("q") ?? "").toLowerCase();
  const test = RUN_TESTS.get(asked.get("filter")) ?? (() => true), words = query.split(/\s+/);
  return results.filter((result) => result.answer_id && test(result) && hasSoughtSeed(result.seed, query) && words.every((word) => resultText(result).toLowerCase().includes(word)));
}

function progress(queue) {
  const answers = (these) => new Set(these.map(answerKey)).size;
  return `${answers(queue.filter(ownRating))} of ${plural(answers(queue), "answer")} rated`;
}

function rateButton() {
  if (ratingProblem) return el("span.bad", ratingProblem);
  if (!queueOf("").length) return null;
  function begin() {
    const queue = queueOf(current.query), first = queue.find((result) => !ownRating(result)) ?? queue[0];
    if (first) location.hash = runHash(first.number, "", current.query);
  }
  return Object.assign(el("button", "Rate answers"), { onclick: begin });
}

// `saved` redraws the run's ratings, for when there is no run to go on to.
function ratingBar(result, saved) {
  if (!result.answer_id) return el("p.soft", "An earlier retape wrote this result. Run the suite again to rate it.");
  const from = recall("from"), queue = queueOf(from);
  const note = Object.assign(el("input"), { type: "text", placeholder: "Note (n)", ariaLabel: "Note", autocomplete: "off", dir: "auto", value: ownRating(result)?.note ?? "" });
  const status = el("span.soft");
  const later = queue.filter((each) => each.number > result.number), earlier = queue.filter((each) => each.number < result.number);
  let isBusy = false; // a key that is pressed too early must not rate this run again

  function show() {
    status.className = ratingProblem ? "bad" : "soft";
    status.textContent = ratingProblem ? `Not saved: ${ratingProblem}` : `${progress(queue)} by ${judging.by || "you"}, in ${judging.file}`;
    for (const [key, verdict] of Object.entries(VERDICTS)) buttons[key].ariaPressed = String(ownRating(result)?.rating === verdict);
  }
  function go(target) {
    if (!target) return;
    isBusy = true;
    location.hash = runHash(target.number, "", from);
  }
  async function save(rating, { goesOn }) {
    isBusy = true;
    const isSaved = await exchangeRatings({ scenario: result.id, answer_id: result.answer_id, rating, note: note.value });
    isBusy = false;
    show();
    saved();
    if (isSaved && goesOn && note.isConnected) go([...later, ...earlier].find((each) => !ownRating(each)));
  }
  const actions = {
    ...Object.fromEntries(Object.entries(VERDICTS).map(([key, verdict]) => [key, [spaced(verdict), () => save(verdict, { goesOn: true })]])),
    u: ["withdraw", () => ownRating(result) && save("withdrawn", { goesOn: false })],
    k: ["previous", () => go(earlier.at(-1))],
    j: ["next", () => go(later[0])],
  };
  const act = (key) => isBusy || actions[key][1]();
  const buttons = Object.fromEntries(Object.entries(actions).map(([key, [label]]) =>
    [key, Object.assign(el(`button.${RATING_TONES[VERDICTS[key]] ?? "soft"}`, el("kbd", key), label), { onclick: () => act(key) })]));
  note.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    note.blur();
    if (event.key === "Enter" && ownRating(result)) save(ownRating(result).rating, { goesOn: false });
  };
  onKey = (event) => {
    if (event.key !== "n" && !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    event.key === "n" ? note.focus() : act(event.key);
  };
  show();
  return el("div.line.rating", Object.keys(VERDICTS).map((key) => buttons[key]), note, buttons.u, buttons.k, buttons.j, Object.assign(status, { role: "status" }));
}

addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input, select, textarea");
  if (!(isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey)) onKey?.(event);
});
