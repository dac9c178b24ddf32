// A fold whose state is kept in the address, as one of the names in `open`. `shown` is called whenever it is opened.
function detailsInAddress(name, label, content, shown = () => {}) {
  const names = () => recall("open").split(" ").filter(Boolean);
  const node = Object.assign(el("details", el("summary", label), content), { open: names().includes(name) });
  if (node.open) shown();
  node.ontoggle = () => {
    if (node.open) shown();
    if (node.isConnected) remember({ open: [...names().filter((each) => each !== name), ...(node.open ? [name] : [])].join(" ") });
  };
  return node;
}
