// Each query's ranked answers, and the chosen one in its table or among its words.
const AROUND = 200;

function tableOf(source, table, start, end) {
  const rows = [];
  for (const [from, to, row, , rowspan, colspan, header, bold] of [...table.cells].sort((a, b) => a[3] - b[3])) {
    const text = highlighted(source, from, to, []), chosen = from <= start && end <= to;
    (rows[row] ??= []).push(html(header ? "th" : "td", {rowspan, colspan, class: chosen ? "answer" : ""}, bold ? html("b", {}, text) : text));
  }
  return html("div", {class: "scroll", tabindex: 0}, html("table", {}, Array.from(rows, cells => html("tr", {}, cells))));
}

function placeOf(source, [start, end, , , component, headers]) {
  const table = source.tables.find(table => table.start <= start && end <= table.end);
  const where = html("p", {class: "quiet"}, [component, ...headers].join(" · "));
  if (table) return [where, html("p", {}, table.caption), tableOf(source, table, start, end)];
  return [where, html("p", {}, highlighted(source, Math.max(start - AROUND, 0), Math.min(end + AROUND, source.text.length), [[start, end, "answer"]]))];
}

const showAnswers = paged(byId("answers-pages"), byId("answers"), 10, ({document: row, query, answers}) => {
  const source = data.documents[row], place = html("div", {class: "place"});
  const buttons = answers.map(([, , text, score], index) => html("button", {type: "button", onclick: () => pick(index)},
    html("b", {}, text), " ", html("small", {}, score.toFixed(2))));
  function pick(index) {
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
    place.replaceChildren(...placeOf(source, answers[index]));
    requestAnimationFrame(() => {
      const cell = place.querySelector(".answer"), box = place.querySelector(".scroll");
      if (cell) box.scrollTo(cell.offsetLeft - box.clientWidth / 2, cell.offsetTop - box.clientHeight / 2);
    });
  }
  if (answers.length) pick(0);
  return html("article", {}, sourceLine(source), html("h3", {}, query),
    answers.length ? html("div", {class: "ranking", role: "group", "aria-label": "Answers, the best first"}, buttons) : html("p", {}, "No answer."), place);
});
