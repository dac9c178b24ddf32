// All of a page's state is in its address, which reads `#view/anchor?name=value`. Each of the three may be absent.
// The view says what is drawn, the anchor is the id of the chosen element, and the rest belongs to the controls.
function parsed(hash) {
  const [, view = "", anchor, query = ""] = hash.match(/^#?(?:([^?]*)\/)?([^?]*)(?:\?(.*))?$/s);
  return { view, anchor, query };
}
const hashOf = ({ view, anchor, query }) => `#${view && `${view}/`}${anchor}${query && `?${query}`}`;

let drawn = null; // the view and the query that the page shows
// A saved file opens where it was saved.
if (document.body.dataset.opens && !location.href.includes("#")) history.replaceState(null, "", document.body.dataset.opens);
let current = parsed(location.hash);

const recall = (name) => new URLSearchParams(current.query).get(name) ?? "";

// Notes in the address what a control has already done to the page. An empty value removes its name.
function remember(values) {
  const query = new URLSearchParams(current.query);
  for (const [name, value] of Object.entries(values)) value ? query.set(name, value) : query.delete(name);
  current.query = drawn.query = String(query);
  history.replaceState(null, "", hashOf(current));
}

// `open` lists the folds and long texts that are open, by their keys.
const openKeys = () => recall("open").split(" ").filter(Boolean);
const isOpen = (key) => openKeys().includes(key);
function setOpen(key, open) {
  if (key && open !== isOpen(key)) remember({ open: (open ? [...openKeys(), key] : openKeys().filter((each) => each !== key)).join(" ") });
}

// The chosen element hears `choose` first, so that it can draw itself.
function choose(anchor) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  document.querySelector(".lost")?.remove();
  history.scrollRestoration = anchor ? "manual" : "auto";
  const bar = document.querySelector(".controls");
  document.documentElement.style.scrollPaddingTop = `${(bar?.offsetHeight ?? 0) + 8}px`;
  if (!anchor) return;
  const target = document.getElementById(anchor);
  if (!target) {
    const [kind] = anchor.split("-"), others = [...main.querySelectorAll("[id]")].filter(({ id }) => id.startsWith(`${kind}-`));
    const last = others.length > 0 && [" The last is ", link("a", hashOf({ ...current, anchor: others.at(-1).id }), others.at(-1).id.replace("-", " ")), "."];
    main.prepend(el("div.notice.warn.lost", el("span", `There is no ${anchor.replace("-", " ")} on this page.`, last)));
    return scrollTo(0, 0);
  }
  target.hidden = false;
  target.classList.add("chosen");
  target.dispatchEvent(new Event("choose", { bubbles: true }));
  target.scrollIntoView({ block: "start" });
}

// Starts the page. `draw(view)` returns its content or a promise of it, and reads its controls' state with `recall`.
function start(draw) {
  async function route() {
    const wanted = (current = parsed(location.hash));
    if (wanted.view !== drawn?.view || wanted.query !== drawn.query) {
      const mine = (drawn = { ...wanted });
      const content = await draw(wanted.view);
      if (mine !== drawn) return;
      main.replaceChildren();
      fill(main, [content]);
      scrollTo(0, 0);
    }
    choose(current.anchor);
  }
  // A link to an anchor in the same view keeps the controls as they are.
  addEventListener("click", (event) => {
    const href = event.target.closest("a")?.getAttribute("href");
    if (!href?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const wanted = parsed(href);
    if (wanted.view !== current.view || wanted.query || !wanted.anchor) return;
    event.preventDefault();
    if (wanted.anchor !== current.anchor) history.pushState(null, "", hashOf({ ...wanted, query: current.query }));
    route();
  });
  document.title = `${data.title} · retape`;
  main.before(frame());
  addEventListener("hashchange", route);
  route();
}
