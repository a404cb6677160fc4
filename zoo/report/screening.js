// The screened records in the order worth reading, and the share of the included ones that this order finds.
const showRanked = paged(byId("ranked-pages"), byId("ranked"), 20, ({document: row, rank, score, included, label, sentences}) => {
  const source = data.documents[row];
  return html("article", {},
    sourceLine(source, html("span", {}, `rank ${rank}`), html("span", {}, `score ${score.toFixed(3)}`),
      html("span", {class: included ? "" : "flag"}, included ? "include" : "exclude"),
      label !== null && html("span", {}, `labelled ${label ? "included" : "excluded"}`),
      html("button", {type: "button", onclick: () => openText(source)}, "Whole text")),
    html("h3", {}, source.title > 0 ? highlighted(source, 0, source.title, []) : source.id),
    sentences.filter(([start]) => start >= source.title).map(([start, end]) => html("p", {}, highlighted(source, start, end, []))));
});

function drawRecall(labelled) {
  const total = labelled.filter(study => study.label).length;
  if (!total || total === labelled.length) return;
  const x = read => 50 + 430 * read / labelled.length, y = found => 230 - 220 * found / total;
  // Records with one score are read together.
  let found = 0, enough = 0;
  const points = [[0, 0]];
  labelled.forEach((study, index) => {
    found += study.label;
    if (study.score === labelled[index + 1]?.score) return;
    points.push([index + 1, found]);
    if (found >= 0.95 * total) enough ||= index + 1;
  });
  const line = (kind, ...ends) => svg("polyline", {class: kind, points: ends.map(([a, b]) => `${x(a)},${y(b)}`).join(" ")});
  const ticks = [0, 0.25, 0.5, 0.75, 1].flatMap(share => [
    svg("text", {x: x(share * labelled.length), y: 246}, `${100 * share}%`), svg("text", {x: 32, y: y(share * total) + 4}, `${100 * share}%`)]);
  fill(byId("recall"), {}, [
    line("axis", [0, total], [0, 0], [labelled.length, 0]), line("chance", [0, 0], [labelled.length, total]),
    line("chance", [0, 0.95 * total], [enough, 0.95 * total], [enough, 0]), svg("polyline", {class: "curve", points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ")}),
    ticks, svg("text", {x: 265, y: 264}, "labelled records read"), svg("text", {transform: "translate(9 120) rotate(-90)"}, "recall")]);
  byId("recall").removeAttribute("hidden");
  byId("recall-note").textContent = `Reading the first ${enough} of ${counted(labelled.length, "labelled record")} finds 95% of the ${total} included ones. `
    + "The diagonal is a random order. Records that the model trained on flatter the curve.";
}
drawRecall(data.studies.filter(study => study.label !== null));
