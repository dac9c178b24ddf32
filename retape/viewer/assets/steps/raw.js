// A step's request and response, whole. A run's raw texts are unpacked when the first is opened.
const WHOLE_AT_ONCE = 20_000; // characters

function rawPair(run, number, key) {
  const node = el("div.pair.raw");
  (run.unpackedRaw ??= unpacked(run.raw)).then(({ exchanges, pieces }) => {
    const message = ([head, ranges], side) => {
      const body = ranges.map(([from, to]) => pieces.slice(from, to).join("")).join("");
      return el("div", el("pre.soft", head), body.length > WHOLE_AT_ONCE ? longText(body, key && `${key}.${side}`) : body && el("pre", highlighted(body)));
    };
    fill(node, exchanges[number].map(message));
  });
  return node;
}
