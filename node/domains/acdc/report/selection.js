// What the reader has chosen, and the controls that choose it. A choice redraws every figure.
import { byId, capital, drawChoice, el, fill, kindBadge, onData } from "../../../report/frame/index.js";

const figures = [];
let data, summary;

export const chosen = {};

/** The data as the reader's choices see it, which is what each figure is given. */
export let currentPage;

const indexed = (items) => new Map(items.map((item) => [item.id, item]));
const best = (items, worth) => items.reduce((a, b) => (a && worth(a) >= worth(b) ? a : b), undefined);

function draw() {
  const kinds = ["verified", "reported"].filter((kind) => data.results[kind]);
  const kind = kinds.includes(chosen.kind) ? chosen.kind : kinds[0];
  const results = data.results[kind];
  const [models, tasks] = [indexed(data.models.shown), indexed(data.tasks.shown)];
  const model = models.get(chosen.model) ?? best(data.models.shown, ({ id, seed }) => (results.models[id]?.cells ?? -1) + (seed ? 0 : 1e6));
  const task = tasks.get(chosen.task) ?? best(data.tasks.shown, (each) => ancestry(each, tasks).size);
  currentPage = { data, summary, kind, results, models, tasks, model, task };

  for (const section of document.querySelectorAll("section.acdc")) section.setAttribute("data-kind", kind);
  const options = kinds.map((each) => [each, capital(each)]);
  if (kinds.length > 1) drawChoice("results-kind", "Results", options, kind, (kind) => choose({ kind }));
  else fill("results-kind");
  for (const figure of figures) figure(currentPage);
}

onData((update) => {
  ({ section: data, summary } = update);
  draw();
});

export const onPage = (figure) => figures.push(figure);

export function choose(choices) {
  Object.assign(chosen, choices);
  draw();
}

/** A control above the figure `id`, which keeps its value in `chosen[name]`. Gives the value. */
export function drawOption(id, name, label, options) {
  const host = byId(`option-${name}`) ?? byId(`${id}-controls`).appendChild(el("span", { id: `option-${name}` }));
  const value = (options.find(([value]) => value === chosen[name]) ?? options[0])?.[0];
  host.hidden = options.length < 2;
  drawChoice(host, label, options, value, (choice) => choose({ [name]: choice }));
  return value;
}

/** A figure's badge, and the sentences that depend on its data. */
export function drawCaption(id, kind, ...sentences) {
  fill(`${id}-kind`, kind && kindBadge(kind));
  fill(`${id}-note`, sentences.filter(Boolean).join(" "));
}

/** A member of a tree and all its ancestors, the nearest first. */
export function ancestry(member, members) {
  const found = new Set(member ? [member] : []);
  for (const each of found) for (const parent of each.parents) found.add(members.get(parent));
  return found;
}
