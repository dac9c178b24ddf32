// A fold, whose `content()` is drawn when it is first opened. With a `key`, the address says whether it is open.
// `targets` are in it from the start, so that a link can find them.
function folded(label, content, key, ...targets) {
  const node = Object.assign(el("details", el("summary", label), targets), { open: isOpen(key) });
  let isDrawn = false;
  function draw() {
    if (!node.open || isDrawn) return;
    isDrawn = true;
    fill(node, [content()]);
  }
  node.ontoggle = () => {
    if (node.isConnected) setOpen(key, node.open);
    draw();
  };
  draw();
  return node;
}
