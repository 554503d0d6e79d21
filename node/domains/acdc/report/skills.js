// Each model's results by capability or by benchmark: a table of all, and a radar of one.
import { byId, drawChart, drawEmpty, el, fill, nodeColour } from "../../../report/frame/index.js";
import { drawCaption, drawOption, onPage } from "./selection.js";
import { axisLabel, clip, heatTable, modelButton, outOf, radarLayout, radarTrace, rankedModels } from "./widgets.js";

const SEED_MARKS = ["diamond", "square-open", "triangle-up", "x-thin-open"];
const NOTES = {
  capability: "Tasks solved, of those tried, by the capability that their authors name or by a word of it. A dash is not tried, and a small count says little.",
  benchmark: "Questions answered rightly, of those graded, by each model alone.",
};

/** It has only the axes that the chosen model has tried, and a seed's line breaks where that has not. */
function radar({ names, scores }, model, seeds) {
  const axes = [...names.keys()].filter((axis) => scores[model.id]?.[axis][1]);
  const trace = (each, line, marker) => {
    const own = axes.map((axis) => scores[each.id][axis]);
    return { ...radarTrace(each.name, own, (place) => `${each.name}\n${clip(names[axes[place]], 60)}: ${outOf(own[place])}`), line, marker };
  };
  const traces = () => [
    { ...trace(model, { color: nodeColour(model.author), width: 2 }, { size: 5 }), fill: "toself", opacity: 0.8 },
    ...seeds.map((seed, index) => trace(seed, { color: "var(--muted)", width: 1, dash: "dot" }, { size: 7, symbol: SEED_MARKS[index] })),
  ];
  const layout = radarLayout(axes.map((axis) => axisLabel(names[axis], 22)));
  drawChart("skills-radar", axes.length < 3 ? [] : traces(), layout, { empty: `No radar: ${model.name} has results in fewer than three columns.` });
}

onPage((page) => {
  const { results, kind, model } = page;
  const by = drawOption("skills", "skills", "Skills by", results.skills.map(({ by }) => [by, `By ${by}`]));
  const skills = results.skills.find((each) => each.by === by);
  const rows = rankedModels(page).filter(({ id }) => skills.scores[id]);
  drawCaption("skills", kind, NOTES[by]);
  if (!rows.length) return drawEmpty("skills", "No model has been scored yet.");
  if (!byId("skills-table")) fill("skills", el("div.beside", el("div.scroll", { id: "skills-table" }), el("div", { id: "skills-radar" })));
  const lines = rows.map((each) => [el("th", { scope: "row" }, modelButton(each)), skills.scores[each.id]]);
  fill("skills-table", heatTable("Model", skills.names, lines, kind));
  radar(skills, model, rows.filter((each) => each.seed && each !== model).slice(0, SEED_MARKS.length));
});
