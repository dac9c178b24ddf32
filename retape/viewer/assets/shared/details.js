// A fold whose state is kept in the address, as one of the names in `open`. `shown` is called whenever it is opened.
function detailsInAddress(name, label, content, shown = () => {}) {
  const node = Object.assign(el("details", el("summary", label), content), { open: isOpen(name) });
  if (node.open) shown();
  node.ontoggle = () => {
    if (node.open) shown();
    if (node.isConnected) setOpen(name, node.open);
  };
  return node;
}
