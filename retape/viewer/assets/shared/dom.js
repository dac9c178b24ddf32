// Builds the page. Recorded text only ever becomes text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const served = "served" in document.body.dataset; // as opposed to a file
const main = document.querySelector("main");

function fill(node, children) {
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return fill(Object.assign(document.createElement(tag), { className: classes.join(" ") }), children);
}
function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}
// Other pages exist only where the viewer serves them.
const link = (spec, href, ...children) => Object.assign(el(spec, children), (served || href.startsWith("#")) && { href });
const styled = (node, style) => (Object.assign(node.style, style), node);
const badge = (tone, text) => el(`span.badge.${tone}`, text);
const card = (heading, ...children) => el("section.card", el("h2", heading), children);
const percent = (rate) => (rate === null ? "–" : rate > 0.999 && rate < 1 ? ">99.9%" : rate > 0 && rate < 0.001 ? "<0.1%" : `${+(rate * 100).toFixed(1)}%`);
// What stands beside a rate, where it is not nil.
const caveats = (simulated, missed) =>
  [simulated && `${percent(simulated)} simulated`, missed && `${missed} with a miss`].filter(Boolean);
const duration = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`);
const table = (head, rows) =>
  el("table", el("tr", head.map((text) => el("th", text))), rows.map((row) => el("tr", row.map((cell) => el("td", cell)))));

function unpacked(text) {
  const bytes = new Blob([Uint8Array.from(atob(text), (character) => character.charCodeAt(0))]);
  return new Response(bytes.stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
