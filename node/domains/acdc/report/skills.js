// Each model's results by capability or by benchmark: a table of all, and a radar of one.
"use strict";

{
  const { el, fill } = Report;
  const SEED_MARKS = ["diamond", "square-open", "triangle-up", "x-thin-open"];
  const NOTES = {
    capability: "Tasks solved, of those tried, by the capability that their authors name or by a word of it. A dash is not tried, and a small count says little.",
    benchmark: "Questions answered rightly, of those graded, by each model alone.",
  };

  function table({ names, scores }, rows, kind) {
    const head = el("tr", el("th", { scope: "col" }, "Model"), names.map((name) => el("th", { scope: "col", title: name }, el("bdi", Acdc.clip(name, 28)))));
    const lines = rows.map((model) => el("tr", el("th", { scope: "row" }, Acdc.modelButton(model)), scores[model.id].map((score) => Acdc.heatCell(score, kind))));
    return el("table.heat", el("thead", head), el("tbody", lines));
  }

  /** It has only the axes that the chosen model has tried, and a seed's line breaks where that has not. */
  function radar({ names, scores }, model, seeds) {
    const axes = [...names.keys()].filter((axis) => scores[model.id]?.[axis][1]);
    const around = [...axes, axes[0]];
    const angle = (axis) => (360 * axes.indexOf(axis)) / axes.length;
    const trace = (each, line) => ({
      type: "scatterpolar",
      name: Acdc.clip(each.name, 28),
      r: around.map((axis) => Acdc.share(scores[each.id][axis])),
      theta: around.map(angle),
      text: around.map((axis) => `${each.name}\n${Acdc.clip(names[axis], 60)}: ${Acdc.outOf(scores[each.id][axis])}`),
      hovertemplate: "%{text}<extra></extra>",
      hoveron: "points",
      marker: { size: 5 },
      line,
    });
    const traces = () => [
      { ...trace(model, { color: Report.nodeColour(model.author), width: 2 }), fill: "toself", opacity: 0.8 },
      ...seeds.map((seed, index) => ({ ...trace(seed, { color: "var(--muted)", width: 1, dash: "dot" }), marker: { size: 7, symbol: SEED_MARKS[index] } })),
    ];
    const layout = Acdc.radarLayout(axes.map((axis) => Acdc.axisLabel(names[axis], 22)));
    Report.chart("skills-radar", axes.length < 3 ? [] : traces(), layout, { empty: `No radar: ${model.name} has results in fewer than three columns.` });
  }

  Acdc.figure((page) => {
    const { results, kind, model } = page;
    const by = Acdc.option("skills", "skills", "Skills by", results.skills.map(({ by }) => [by, `By ${by}`]));
    const skills = results.skills.find((each) => each.by === by);
    const rows = Acdc.ranked(page).filter(({ id }) => skills.scores[id]);
    Acdc.caption("skills", kind, NOTES[by]);
    if (!rows.length) return Report.empty("skills", "No model has been scored yet.");
    if (!Report.byId("skills-table")) fill("skills", el("div.beside", el("div.scroll", { id: "skills-table" }), el("div", { id: "skills-radar" })));
    fill("skills-table", table(skills, rows, kind));
    radar(skills, model, rows.filter((each) => each.seed && each !== model).slice(0, SEED_MARKS.length));
  });
}
