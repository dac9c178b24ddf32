// A world file. `#route-3` is a route, `#table-0` a table, and `open` lists those whose details show.
const REACHES = {
  rules: ["good", "by rule"],
  handler: ["simulated", "by a handler"],
  recordings: ["warn", "only as recorded"],
  nothing: ["bad", "answers nothing"],
};

function routeCard(route, tables) {
  const list = (tone, heading, items, none) =>
    el("div", el(`b.${tone}`, heading), items.length ? el("ul", items.map((item) => el("li", item))) : el("p.soft", none));
  const own = tables.find((each) => each.name === route.table);
  const rule = ([label, text, evidence]) => el("div.part", el("span", label), el("div", el("pre", text), evidence && el("div.soft", `Evidence: ${evidence}`)));
  const node = el(
    "article.card.route",
    el(
      "div.line",
      link("a", `#${route.id}`, el("b", route.name)),
      badge(...REACHES[route.reach]),
      el("span.soft.end", route.does, own && [" · ", link("a", `#${own.id}`, own.name)]),
    ),
    el("div.pair", list("good", "Can answer", route.can, "Nothing."), list("warn", "Cannot answer", route.cannot, route.reach === "handler" ? "The handler decides." : "Anything outside its inputs and rules.")),
    route.evidence && el("div.evidence.soft", el("b", "Evidence: "), route.evidence, route.checked && ` · ${route.checked}, as of when it was learned`),
    route.rules.length > 0 && folded("Inputs and rules", () => route.rules.map(rule), route.id),
  );
  return Object.assign(node, { id: route.id });
}

function tableCard({ id, name, key, count, known, records }) {
  const label = count > records.length ? `The first ${records.length} records` : "Records";
  const node = el(
    "article.card.route",
    el("div.line", link("a", `#${id}`, el("b", name)), badge(known === "known whole" ? "good" : "warn", known), el("span.soft.end", counted(count, "record"), key && ` · by ${key}`)),
    count > 0 && folded(label, () => records.map((record) => el("pre.record", record)), id),
  );
  return Object.assign(node, { id });
}

function worldPage({ title, sources, contradictions, upstreams }) {
  const [routes, tables] = ["route", "table"].map((kind) => upstreams.flatMap((each) => each[`${kind}s`]).map((each, n) => Object.assign(each, { id: `${kind}-${n}` })));
  const items = [];
  const item = (node, value) => (items.push({ node, value, text: () => node.textContent }), node);
  const sections = upstreams.map((upstream) => [
    el("h2.upstream", `Routes of ${upstream.name} `, el("span", upstream.url)),
    upstream.routes.map((route) => item(routeCard(route, upstream.tables), route)),
    upstream.tables.length > 0 && el("h2.upstream", `Tables of ${upstream.name}`),
    upstream.tables.map((each) => item(tableCard(each), each)),
  ]);
  const reaching = (reach) => routes.filter((route) => route.reach === reach).length;
  return [
    el("h1", title),
    el(
      "div.line",
      el("span", `${counted(routes.length, "route")}, ${counted(tables.length, "table")}`),
      Object.entries(REACHES).map(([reach, [tone, label]]) => reaching(reach) > 0 && badge(tone, `${reaching(reach)} ${label}`)),
    ),
    sources.length > 0 && folded(`Learned from ${counted(sources.length, "file")}`, () => el("p.soft.sources", sources.join(", ")), "sources"),
    contradictions.length > 0 && card("Recordings that contradict each other", contradictions.map((text) => el("div.notice.warn", el("pre", text)))),
    controls(items, {
      Everything: () => true,
      "Routes with gaps": (each) => each.cannot?.length,
      "Routes with no rule": (each) => ["recordings", "nothing"].includes(each.reach),
      Reads: (each) => ["read", "list"].includes(each.does),
      Writes: (each) => each.does && !["read", "list"].includes(each.does),
      Tables: (each) => each.records,
    }),
    sections,
  ];
}

start(() => worldPage(data));
