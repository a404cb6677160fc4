// The filters, the table, the evidence and the texts.
const state = {edges: [], texts: [], chosen: null, node: null, sort: "documents", descending: true};
const TEXTS_A_PAGE = 10;
const collator = new Intl.Collator("en", {sensitivity: "base", numeric: true});
const ORDERS = {
  subject: (a, b) => collator.compare(a.from.names[0], b.from.names[0]),
  predicate: (a, b) => collator.compare(a.predicate, b.predicate),
  object: (a, b) => collator.compare(a.to.names[0], b.to.names[0]),
  documents: (a, b) => a.documents - b.documents || ORDERS.score(a, b),
  score: (a, b) => (a.score ?? 0) - (b.score ?? 0),
  negated: (a, b) => a.denials / a.statements.length - b.denials / b.statements.length,
};
data.edges.forEach((edge, number) => Object.assign(edge, {number, from: data.nodes[edge.subject], to: data.nodes[edge.object]}));
const strongestFirst = [...data.edges].sort((a, b) => ORDERS.documents(b, a));

function sourceLine(source, ...more) {
  const link = {href: `https://pubmed.ncbi.nlm.nih.gov/${source.pmid}/`, target: "_blank", rel: "noopener noreferrer"};
  return html("div", {class: "quiet"},
    source.pmid && html("a", link, `PMID ${source.pmid}`), source.pmid !== source.id && html("span", {}, source.id),
    source.details && html("span", {}, source.details), more);
}

const showRelations = paged(byId("relations-pages"), byId("relations"), 20, (edge, index) =>
  html("tr", {tabindex: index ? -1 : 0, "data-edge": edge.number, "aria-current": edge === state.chosen, onclick: () => choose(edge)},
    [named(edge.from.names[0], edge.from.label), edge.predicate, named(edge.to.names[0], edge.to.label), String(edge.documents),
     edge.score?.toFixed(2), edge.denials > 0 && html("span", {class: "flag"}, `${edge.denials} of ${edge.statements.length}`),
    ].map(cell => html("td", {}, cell))));

const showTexts = paged(byId("texts-pages"), byId("texts"), TEXTS_A_PAGE, source =>
  html("article", {tabindex: -1}, sourceLine(source),
    source.title > 0 && html("h3", {}, highlighted(source, 0, source.title, source.mentions)),
    html("p", {}, highlighted(source, source.body, source.text.length, source.mentions))));

const showStatements = paged(byId("evidence-pages"), byId("statements"), 20, statement => {
  const source = data.documents[statement.document];
  return html("article", {},
    statement.sentences.map(([start, end]) => html("p", {}, highlighted(source, start, end, statement.arguments))),
    !statement.sentences.length && html("p", {}, "Stated for the document as a whole."),
    sourceLine(source, statement.score !== null && html("span", {}, `score ${statement.score.toFixed(2)}`),
      statement.negated && html("span", {class: "flag"}, "negated"),
      statement.hedged && html("span", {class: "flag"}, "hedged"),
      html("button", {type: "button", onclick: () => openText(source)}, "Whole text")));
});

function openText(source) {
  const texts = state.texts.includes(source) ? state.texts : data.documents, index = texts.indexOf(source);
  showTexts(texts, index);
  byId("texts").children[index % TEXTS_A_PAGE].focus();
}

function conceptLine(node) {
  if (!node.concept) return null;
  const isLink = /^https?:\/\//.test(node.concept), link = {href: node.concept, target: "_blank", rel: "noopener noreferrer"};
  return html("p", {class: "quiet"}, `${node.names[0]}: `, isLink ? html("a", link, node.concept.split("/").at(-1) || node.concept) : node.concept);
}

function choose(edge) {
  state.chosen = edge;
  byId("claim").replaceChildren(html("div", {},
    html("h3", {}, named(edge.from.names[0], edge.from.label), " ", html("i", {}, edge.predicate), " ", named(edge.to.names[0], edge.to.label)),
    html("p", {}, `${counted(edge.statements.length, "statement")} in ${counted(edge.documents, "document")}`,
      edge.denials > 0 && html("span", {class: "flag"}, `, ${edge.denials} negated`)),
    conceptLine(edge.from), conceptLine(edge.to)));
  showStatements(edge.statements);
  byId("evidence").scrollTop = 0;
  markChosen();
}

function markChosen() {
  for (const element of document.querySelectorAll("[data-edge]")) {
    element.setAttribute(element.matches("tr") ? "aria-current" : "aria-pressed", Number(element.dataset.edge) === state.chosen?.number);
  }
}

function sortTable() {
  showRelations([...state.edges].sort((a, b) => (state.descending ? -1 : 1) * ORDERS[state.sort](a, b)));
  for (const button of document.querySelectorAll("[data-sort]")) {
    button.parentElement.ariaSort = button.dataset.sort !== state.sort ? null : state.descending ? "descending" : "ascending";
  }
}

function redraw() {
  const shown = state.edges.slice(0, Number(byId("limit").value));
  byId("graph-count").textContent = shown.length < state.edges.length
    ? `the ${shown.length} best supported of ${counted(state.edges.length, "relation")}` : counted(shown.length, "relation");
  drawGraph(shown, choose, node => { state.node = node; filter(); byId("focus").focus(); });
  markChosen();
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [type, predicate, negation] = ["type", "predicate", "negation"].map(id => byId(id).value), least = Number(byId("score").value);
  const matches = (item, describe) => words.every(word => (item.words ??= describe().join("\n").toLowerCase()).includes(word));
  const ids = source => [source.id, source.pmid];
  state.edges = strongestFirst.filter(edge =>
    (!state.node || edge.from === state.node || edge.to === state.node)
    && (!type || edge.from.label === type || edge.to.label === type) && (!predicate || edge.predicate === predicate)
    && (!negation || (negation === "some") === (edge.denials > 0)) && (!least || (edge.score ?? 1) >= least)
    && matches(edge, () => [...edge.from.names, edge.from.concept, edge.predicate, ...edge.to.names, edge.to.concept,
      ...edge.statements.flatMap(statement => ids(data.documents[statement.document]))]));
  // A filter that is about relations leaves the texts that state one of them.
  const cited = (state.node || predicate || negation || least) && new Set(state.edges.flatMap(edge => edge.statements.map(s => s.document)));
  state.texts = data.documents.filter((source, row) => cited ? cited.has(row)
    : (!type || source.mentions.some(m => m[2] === type)) && matches(source, () => [...ids(source), source.text, ...source.mentions.map(m => m[3])]));
  byId("focus").hidden = !state.node;
  byId("focus").textContent = state.node ? `Only ${shortName(state.node)} ✕` : "";
  sortTable();
  redraw();
  showTexts(state.texts);
  const shown = new Set(state.texts);
  showRanked(data.studies.filter(study => shown.has(data.documents[study.document])));
  showAnswers(data.queries.filter(asked => matches(asked, () => [asked.query, ...ids(data.documents[asked.document])])));
}

fill(byId("type"), {}, data.labels.map(label => html("option", {value: label}, label)));
fill(byId("predicate"), {}, [...new Set(data.edges.map(edge => edge.predicate))].sort(collator.compare).map(name => html("option", {value: name}, name)));
fill(byId("legend"), {}, data.labels.map(label => named(label, label)));
fill(byId("filters"), {oninput: filter, onsubmit: event => event.preventDefault(), onreset() { state.node = null; setTimeout(filter); }}, []);
byId("focus").addEventListener("click", () => { state.node = null; filter(); byId("search").focus(); });
byId("limit").addEventListener("change", redraw);
for (const button of document.querySelectorAll("[data-sort]")) {
  button.addEventListener("click", () => {
    const sort = button.dataset.sort;
    Object.assign(state, {sort, descending: sort === state.sort ? !state.descending : ["documents", "score", "negated"].includes(sort)});
    sortTable();
  });
}
document.addEventListener("keydown", event => {
  if (event.key === "/" && !event.target.matches("input, select")) { event.preventDefault(); byId("search").focus(); }
});
roving(byId("relations"), "tr");
filter();
