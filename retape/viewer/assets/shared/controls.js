// A search box and a filter over `items`, which are {node, text, value}. `filters` test a value, and the first is the default.
// The bar that it returns hears `filtered` after each change.
// Every word of the search must occur in an item's text. Both are kept in the address, as `q` and `filter`.
function controls(items, filters) {
  const names = Object.keys(filters);
  const search = Object.assign(el("input"), { type: "search", placeholder: "Search", ariaLabel: "Search", autocomplete: "off", dir: "auto" });
  const choice = Object.assign(el("select", names.map((name) => el("option", name))), { ariaLabel: "Filter", autocomplete: "off" });
  const count = el("span.soft");
  const bar = el("div.line.controls", search, choice, count);
  function apply() {
    const words = searchWords();
    for (const item of items) {
      const found = () => words.every((word) => (item.searched ??= item.text().toLowerCase()).includes(word));
      item.node.hidden = !(filters[choice.value](item.value) && found());
    }
    count.textContent = `${items.filter((item) => !item.node.hidden).length} of ${items.length}`;
  }
  search.value = recall("q");
  choice.value = names.includes(recall("filter")) ? recall("filter") : names[0];
  search.oninput = choice.onchange = () => {
    remember({ q: search.value, filter: choice.value !== names[0] && choice.value });
    apply();
    bar.dispatchEvent(new Event("filtered"));
  };
  apply();
  return bar;
}

const searchWords = () => recall("q").toLowerCase().split(/\s+/).filter(Boolean);
