// The drawing of some edges. The layout has no randomness: the same edges give the same picture.
const view = {x: 0, y: 0, width: 1, height: 1};
const shortName = node => Array.from(node.names[0]).length > 26 ? Array.from(node.names[0]).slice(0, 25).join("") + "…" : node.names[0];

// Nodes repel each other, edges are springs, and a pull to the middle keeps loose parts in view. Then names are moved apart.
function layout(places, links, width, height) {
  const gap = Math.sqrt(width * height / places.length) * 0.6, steps = places.length > 200 ? 120 : 300;
  places.forEach((p, i) => Object.assign(p, {x: Math.cos(i * 2.4) * gap * Math.sqrt(i), y: Math.sin(i * 2.4) * gap * Math.sqrt(i)}));
  const eachPair = act => places.forEach((p, i) => { for (let j = 0; j < i; j++) act(p, places[j], p.x - places[j].x, p.y - places[j].y); });
  for (let step = 0; step < steps; step++) {
    for (const p of places) { p.dx = -p.x * height / width; p.dy = -p.y * width / height; }
    const push = (p, q, x, y) => { p.dx += x; p.dy += y; q.dx -= x; q.dy -= y; };
    eachPair((p, q, x, y) => { const force = gap * gap / (x * x + y * y + 1); push(p, q, x * force, y * force); });
    for (const [p, q] of links) {
      const x = q.x - p.x, y = q.y - p.y, force = Math.hypot(x, y) / gap / Math.min(p.degree, q.degree);
      push(p, q, x * force, y * force);
    }
    for (const p of places) {
      const share = Math.min(0.5, gap * (1 - step / steps) / (Math.hypot(p.dx, p.dy) + 1));
      p.x += p.dx * share; p.y += p.dy * share;
    }
  }
  for (const [axis, room] of [["x", width - 170], ["y", height - 70]]) {
    const values = places.map(p => p[axis]), low = Math.min(...values), high = Math.max(...values);
    for (const p of places) p[axis] = (p[axis] - (low + high) / 2) * Math.min(room / (high - low + 1), 1.5);
  }
  for (let step = 0; step < 60; step++) eachPair((p, q, x, y) => {
    const across = (p.width + q.width) / 2 + 8 - Math.abs(x), down = p.radius + q.radius + 22 - Math.abs(y);
    if (across <= 0 || down <= 0) return;
    const [axis, shift] = across < down ? ["x", (x < 0 ? -across : across) / 2] : ["y", (y < 0 ? -down : down) / 2];
    p[axis] += shift; q[axis] -= shift;
  });
}

// A curve and its arrowhead. Edges between the same two nodes bend more and more.
function curve(p, q, bend) {
  let path, from;
  if (p === q) {
    const size = 40 + 14 * bend;
    from = {x: p.x + size, y: p.y - size};
    path = `M${p.x},${p.y}C${p.x - size},${p.y - size} ${from.x},${from.y} ${p.x},${p.y}`;
  } else {
    const length = Math.hypot(q.x - p.x, q.y - p.y) || 1, out = (12 + 26 * bend) / length;
    from = {x: (p.x + q.x) / 2 - (q.y - p.y) * out, y: (p.y + q.y) / 2 + (q.x - p.x) * out};
    path = `M${p.x},${p.y}Q${from.x},${from.y} ${q.x},${q.y}`;
  }
  const angle = Math.atan2(q.y - from.y, q.x - from.x) * 180 / Math.PI;
  return {path, head: `translate(${q.x},${q.y}) rotate(${angle}) translate(${-q.radius},0)`};
}

function drawGraph(edges, chooseEdge, chooseNode) {
  const graph = byId("graph"), places = new Map(), bends = new Map();
  for (const node of edges.flatMap(edge => [edge.from, edge.to])) {
    if (!places.has(node)) places.set(node, {node, degree: 0, width: 6.6 * shortName(node).length});
    places.get(node).radius = 4 + 2 * Math.sqrt(++places.get(node).degree);
  }
  const all = [...places.values()], scale = Math.max(1, Math.sqrt(all.length / 45));
  const width = Math.max(graph.clientWidth, 600) * scale, height = graph.clientHeight * scale;
  layout(all, edges.map(edge => [places.get(edge.from), places.get(edge.to)]), width, height);
  graph.replaceChildren(
    ...edges.map((edge, index) => {
      const pair = `${edge.subject} ${edge.object}`;
      bends.set(pair, (bends.get(pair) ?? -1) + 1);
      const {path, head} = curve(places.get(edge.from), places.get(edge.to), bends.get(pair));
      const denied = edge.denials === edge.statements.length, claim = `${edge.from.names[0]} ${edge.predicate} ${edge.to.names[0]}${denied ? " (negated)" : ""}`;
      return svg("g", {class: denied ? "edge denied" : "edge", role: "button", tabindex: index ? -1 : 0, "data-edge": edge.number, onclick: () => chooseEdge(edge)},
        svg("title", {}, claim), svg("path", {class: "reach", d: path}),
        svg("path", {class: "line", d: path, "stroke-width": Math.min(1.1 + 0.6 * Math.log2(edge.documents), 4)}),
        svg("polygon", {points: "0,0 -9,-4 -9,4", transform: head}));
    }),
    ...all.map(p => svg("g", {class: "node", role: "button", tabindex: -1, style: colour(p.node.label), onclick: () => chooseNode(p.node)},
      svg("title", {}, `${p.node.names[0]} (${p.node.label})`), svg("circle", {cx: p.x, cy: p.y, r: p.radius}),
      svg("text", {x: p.x, y: p.y + p.radius + 13}, shortName(p.node)))));
  const reach = (axis, least, margin) => Math.max(least, ...all.map(p => 2 * Math.abs(p[axis]) + margin(p)));
  look({x: 0, y: 0, width: reach("x", width, p => p.width + 10), height: reach("y", height, p => 2 * p.radius + 40)});
}

function look(change) {
  const {x, y, width, height} = Object.assign(view, change);
  byId("graph").setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);
}

for (const [id, factor] of [["zoom-in", 0.7], ["zoom-out", 1 / 0.7]]) {
  byId(id).addEventListener("click", () => look({width: view.width * factor, height: view.height * factor}));
}
byId("graph").addEventListener("pointermove", event => {
  const scale = Math.max(view.width / event.currentTarget.clientWidth, view.height / event.currentTarget.clientHeight);
  if (event.buttons === 1) look({x: view.x - event.movementX * scale, y: view.y - event.movementY * scale});
});
byId("graph").addEventListener("focusin", ({target}) => {  // what the keyboard reaches is brought into view
  const box = target.getBBox(), x = box.x + box.width / 2, y = box.y + box.height / 2;
  if (target.matches(":focus-visible") && (Math.abs(x - view.x) > view.width / 2 || Math.abs(y - view.y) > view.height / 2)) look({x, y});
});
roving(byId("graph"), "[role=button]");
