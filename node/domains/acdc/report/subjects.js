// A benchmark by subject: a table of counts, and a radar.
import { byId, drawChart, drawEmpty, el, fill, format, seriesColour } from "../../../report/frame/index.js";
import { drawCaption, drawOption } from "./selection.js";
import { axisLabel, clip, heatTable, outOf, radarLayout, radarTrace, shareOf } from "./widgets.js";

const [ROOMY_AXES, MAX_NAMED_AXES, SHORT_NAME] = [8, 14, 16];
const MARKS = ["square", "triangle-up", "diamond", "x", "triangle-down", "cross"];

const nameOf = (name) => name ?? "(the rest)";

/** `{name, scores, ours}`: what is ours is the task force, or its members. */
function seriesOf({ teams, alone }, by, measure) {
  if (by === "alone") return alone;
  return teams.filter(({ scores }) => scores[measure]).map((team) => ({ ...team, scores: team.scores[measure] }));
}

function table({ names, questions }, series, isNumbered) {
  const lines = names.map((name, axis) => {
    const title = `${nameOf(name)}: ${format.plural(questions[axis], "question")}`;
    const heading = el("th", { scope: "row", title }, isNumbered && el("span.muted", `${axis + 1} `), el("bdi", nameOf(name)));
    return [heading, series.map(({ scores }) => scores[axis])];
  });
  return heatTable("Subject", series.map(({ name }) => name), lines, "verified");
}

function styleOf({ ours }, index, by) {
  const color = ours && by === "teams" ? "var(--verified)" : seriesColour(by === "teams" ? index - 1 : index);
  return { color, dash: ours ? "solid" : "dot", symbol: ours ? "circle" : `${MARKS[index % MARKS.length]}-open` };
}

const hover = ({ name, scores }, names, axis) => `${clip(name, 40)}\n${clip(nameOf(names[axis]), 60)}: ${outOf(scores[axis])}`;

function radar({ names }, series, by, isNumbered) {
  const mostShown = names.length > MAX_NAMED_AXES ? 1 : 4;
  const traces = series.map((each, index) => {
    const { color, dash, symbol } = styleOf(each, index, by);
    const before = series.slice(0, index).filter(({ ours }) => ours === each.ours).length;
    return {
      ...radarTrace(each.name, each.scores, (axis) => hover(each, names, axis)),
      mode: "lines+markers",
      visible: before < mostShown || "legendonly",
      line: { color, dash, width: each.ours ? 2 : 1.25 },
      marker: { symbol, size: isNumbered ? 4 : 7 },
      ...(each.ours && by === "teams" && { fill: "toself", opacity: 0.7 }),
    };
  });
  const layout = radarLayout(names.map((name, axis) => (isNumbered ? `${axis + 1}` : axisLabel(nameOf(name), 22))));
  if (names.length > ROOMY_AXES) layout.polar.radialaxis.tickvals = [0.5]; // 100% would lie on a label
  Object.assign(layout.polar.angularaxis, { tickfont: { size: names.length > 30 ? 9 : 11 } });
  return [traces, { ...layout, height: 470, ...(isNumbered && { margin: { l: 24, r: 24, t: 24, b: 24 } }) }];
}

/** One or two axes enclose nothing. */
function bars({ names }, series, by) {
  const traces = series.map((each, index) => ({
    type: "bar",
    name: clip(each.name, 28),
    x: [...names.keys()],
    y: each.scores.map(shareOf),
    text: names.map((_, axis) => hover(each, names, axis)),
    textposition: "none",
    hovertemplate: "%{text}<extra></extra>",
    marker: { color: styleOf(each, index, by).color, opacity: each.ours ? 1 : 0.55 },
  }));
  const ticktext = names.map((name) => clip(nameOf(name), 22));
  return [traces, { showlegend: true, bargap: 0.3, xaxis: { tickvals: [...names.keys()], ticktext }, yaxis: { tickformat: ".0%", range: [0, 1.02] } }];
}

export function drawSubjects(benchmark, measure, measureName) {
  const subjects = benchmark?.subjects;
  const by = drawOption("subjects", "subjects", "Compare", subjects ? [["teams", "Teams"], ["alone", "Each model alone"]] : []);
  if (!subjects) {
    drawCaption("subjects", null);
    return drawEmpty("subjects", "These questions have no subjects. Those of mmlu, mmlu-pro, bbh and math do, and your own may have a subject column.");
  }
  const series = seriesOf(subjects, by, measure);
  const isNumbered = subjects.names.length > (subjects.names.every((name) => nameOf(name).length <= SHORT_NAME) ? MAX_NAMED_AXES : ROOMY_AXES);
  const isRadar = subjects.names.length > 2;
  if (!byId("subjects-table")) fill("subjects", el("div.beside", el("div.scroll", { id: "subjects-table" }), el("div", { id: "subjects-chart" })));
  fill("subjects-table", table(subjects, series, isNumbered));
  const [traces, layout] = isRadar ? radar(subjects, series, by, isNumbered) : bars(subjects, series, by);
  drawChart("subjects-chart", traces, { ...layout, uirevision: JSON.stringify([benchmark.name, by]) }, { empty: "No team has a result." });
  drawCaption(
    "subjects",
    "verified",
    `${benchmark.name}, ${by === "teams" ? measureName.toLowerCase() : "each model alone"}: questions right, of those graded.`,
    by === "alone" && "The task force's members come first, in solid colour, and then the seeds and baselines.",
    isNumbered && "The radar's axes have the numbers of the table.",
    `The smallest subject has ${format.plural(Math.min(...subjects.questions), "question")}, and a small count says little.`,
    isRadar && "Click the legend to add or hide a line.",
  );
}
