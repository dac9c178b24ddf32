// What stands above every page: the way to the history, and the page as a file.
const fetched = {}; // what the page has asked the viewer for since it opened, by its key in `data`

function asFile() {
  const body = document.createElement("body");
  if (location.hash) body.dataset.opens = location.hash;
  const [payload, script] = [...document.scripts].map((each) => each.cloneNode(true));
  payload.textContent = JSON.stringify({ ...JSON.parse(payload.textContent), ...fetched }).replaceAll("<", "\\u003c");
  body.append(el("main"), payload, script);
  return new Blob(['<!doctype html><html lang="en">', document.head.outerHTML, body.outerHTML], { type: "text/html" });
}

function frame() {
  const save = Object.assign(link("a.end", "#", "Save as a file"), { title: "All of this page in one file, which opens at this place" });
  save.download = `retape-${data.title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80)}.html`;
  save.onclick = () => {
    URL.revokeObjectURL(save.href);
    save.href = URL.createObjectURL(asFile());
  };
  return el("nav.line", served && data.page !== "history" && link("a", "history", "History"), save);
}
