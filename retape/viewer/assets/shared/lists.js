// What the history and the suite report both show.
const spaced = (name) => name.replaceAll("_", " ");
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const scrolling = (node) => el("div.scrolling", node);

// As 2026-05-04 09:30:00, in the reader's time zone.
function localStamp(started) {
  const time = new Date(started);
  if (!started || isNaN(time)) return started ?? "";
  return new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

// The digits of "seed 4" would also be found in any date or id, so that pair of words is compared whole.
function hasSoughtSeed(seed, query = recall("q")) {
  const sought = query.match(/(?:^|\s)seed\s+(-?\d+)(?!\S)/i);
  return !sought || sought[1] === seed;
}

// A failure's message on one line. A crash begins with the exit status, and only its last line says what went wrong.
function gist({ label, message }) {
  const lines = message.trim().split("\n");
  return label === "crash" && lines.length > 1 ? `${lines[0]}: ${lines.at(-1).trim()}` : lines[0];
}
