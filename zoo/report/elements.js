// The page's building blocks. A user's text only ever becomes a text node or an attribute's value, never markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = id => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(byId("graph").namespaceURI, tag), attributes, children);

const HUES = [214, 22, 150, 335, 268, 46, 186, 0, 96, 300, 238, 70, 168];
const rank = new Map(data.labels.map((label, index) => [label, index]));
const colour = label => `--hue:${HUES[rank.get(label) ?? 0] ?? rank.get(label) * 47 % 360}`;
const named = (text, label) => html("span", {class: "name", style: colour(label), title: label}, text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A stretch of a text with its mentions marked. Offsets count code points. Where mentions nest, the innermost gives the colour.
function highlighted(source, from, to, mentions) {
  source.characters ??= /[\ud800-\udfff]/.test(source.text) ? Array.from(source.text) : source.text;
  const waiting = mentions.filter(m => m[0] < to && m[1] > from).sort((a, b) => b[0] - a[0]);
  const cuts = [...new Set([from, to, ...waiting.flatMap(m => [m[0], m[1]])])].filter(c => from <= c && c <= to).sort((a, b) => a - b);
  let open = [];
  return cuts.slice(1).map((end, index) => {
    const start = cuts[index], slice = source.characters.slice(start, end), text = Array.isArray(slice) ? slice.join("") : slice;
    while (waiting.length && waiting.at(-1)[0] <= start) open.push(waiting.pop());
    open = open.filter(m => m[1] > start).sort((a, b) => (a[1] - a[0]) - (b[1] - b[0]));
    if (!open.length) return text;
    const title = open.map(m => [m[2], m[3]].filter(Boolean).join(": ")).join("\n");
    return html("mark", {style: colour(open[0][2]), title, class: open.length > 1 ? "nested" : ""}, text);
  });
}

// Only one page of a list is in the document at a time. Returns show(items, index of an item to turn to).
function paged(controls, container, size, render) {
  let items = [], first = 0;
  const status = html("span", {role: "status"});
  const turn = (sign, name, step) => html("button", {type: "button", "aria-label": name, onclick() {
    if (first + step >= 0 && first + step < items.length) show(items, first + step);
  }}, sign);
  const back = turn("‹", "Previous page", -size), on = turn("›", "Next page", size);
  back.hidden = on.hidden = true;
  controls.append(status, back, on);
  function show(all, index = 0) {
    items = all;
    first = index - index % size;
    container.replaceChildren(...items.slice(first, first + size).map(render));
    status.textContent = items.length ? `${first + 1}–${Math.min(first + size, items.length)} of ${items.length.toLocaleString("en")}` : "none";
    back.hidden = on.hidden = items.length <= size;
    back.setAttribute("aria-disabled", first === 0);
    on.setAttribute("aria-disabled", first + size >= items.length);
  }
  return show;
}

// A list is one stop for Tab. Arrow keys move within it, and Enter or Space is a click.
function roving(container, selector) {
  container.addEventListener("keydown", event => {
    const items = [...container.querySelectorAll(selector)], at = items.indexOf(event.target);
    const to = {ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0, End: items.length - 1}[event.key];
    if (at < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" || event.key === " ") event.target.dispatchEvent(new MouseEvent("click", {bubbles: true}));
    else if (to === undefined) return;
    else if (items[to]) {
      for (const item of items) item.tabIndex = item === items[to] ? 0 : -1;
      items[to].focus();
    }
    event.preventDefault();
  });
}
