// What the reader has chosen, and the pieces that several figures share. A choice redraws them all.
"use strict";

const Acdc = { chosen: {} };

{
  const { el, fill, format } = Report;
  const figures = [];
  let data, summary;

  const byId = (items) => new Map(items.map((item) => [item.id, item]));
  const best = (items, worth) => items.reduce((a, b) => (a && worth(a) >= worth(b) ? a : b), undefined);

  function draw() {
    const { chosen } = Acdc;
    const kinds = ["verified", "reported"].filter((kind) => data.results[kind]);
    const kind = kinds.includes(chosen.kind) ? chosen.kind : kinds[0];
    const results = data.results[kind];
    const [models, tasks] = [byId(data.models.shown), byId(data.tasks.shown)];
    const model = models.get(chosen.model) ?? best(data.models.shown, ({ id, seed }) => (results.models[id]?.cells ?? -1) + (seed ? 0 : 1e6));
    const task = tasks.get(chosen.task) ?? best(data.tasks.shown, (each) => Acdc.ancestry(each, tasks).size);
    Acdc.page = { data, summary, kind, results, models, tasks, model, task };

    for (const section of document.querySelectorAll("section.acdc")) section.dataset.kind = kind;
    const options = kinds.map((each) => [each, Acdc.capital(each)]);
    if (kinds.length > 1) Report.choice("results-kind", "Results", options, kind, (kind) => Acdc.choose({ kind }));
    else fill("results-kind");
    for (const figure of figures) figure(Acdc.page);
  }

  Report.onData((update) => {
    ({ section: data, summary } = update);
    draw();
  });

  Acdc.figure = (figure) => figures.push(figure);

  Acdc.choose = (choices) => {
    Object.assign(Acdc.chosen, choices);
    draw();
  };

  /** A control above the figure `id`, which keeps its value in `Acdc.chosen[name]`. Gives the value. */
  Acdc.option = (id, name, label, options) => {
    const host = Report.byId(`option-${name}`) ?? Report.byId(`${id}-controls`).appendChild(el("span", { id: `option-${name}` }));
    const value = (options.find(([value]) => value === Acdc.chosen[name]) ?? options[0])?.[0];
    host.hidden = options.length < 2;
    Report.choice(host, label, options, value, (choice) => Acdc.choose({ [name]: choice }));
    return value;
  };

  /** A figure's badge, and the sentences that depend on its data. */
  Acdc.caption = (id, kind, ...sentences) => {
    fill(`${id}-kind`, kind && Report.kind(kind));
    fill(`${id}-note`, sentences.filter(Boolean).join(" "));
  };

  /** A child of `host` that outlasts redrawing, so that a chart or a slider in it does too. */
  Acdc.part = (host, id, name = "div") => Report.byId(id) ?? Report.byId(host).appendChild(el(name, { id }));

  /** A member of a tree and all its ancestors, the nearest first. */
  Acdc.ancestry = (member, members) => {
    const found = new Set(member ? [member] : []);
    for (const each of found) for (const parent of each.parents) found.add(members.get(parent));
    return found;
  };

  Acdc.capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
  Acdc.clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
  Acdc.share = (score) => (score?.[1] ? score[0] / score[1] : null);
  Acdc.outOf = ([solved, tried]) => `${format.count(solved)} of ${format.count(tried)}`;
  Acdc.leftOut = (count, noun) => count > 0 && `${format.plural(count, `more ${noun}`)} ${count === 1 ? "is" : "are"} left out.`;

  Acdc.meter = (share) => el("span.meter", { style: { "--share": format.percent(share) } });

  Acdc.heatCell = (score, kind) =>
    score[1] ? el("td", { style: Report.heat(Acdc.share(score), kind), title: format.percent(Acdc.share(score)) }, `${score[0]}/${score[1]}`) : el("td.muted", "–");

  Acdc.axisLabel = (name, length) => Acdc.clip(name, length).replace(" ", "\n");

  /** For shares, on axes that are evenly spaced clockwise from 0 degrees at the top. */
  Acdc.radarLayout = (labels) => {
    const lines = { gridcolor: "var(--line)", linecolor: "var(--line)" };
    const gap = { ticks: "outside", ticklen: 4, tickcolor: "rgba(0,0,0,0)" }; // or a point at 100% would lie on its label
    const between = 90 - 180 / labels.length;
    const polar = {
      bgcolor: "rgba(0,0,0,0)",
      radialaxis: { ...lines, range: [0, 1], tickvals: [0.5, 1], tickformat: ".0%", angle: between, tickangle: between, showline: false, ticks: "", tickfont: { size: 10 } },
      angularaxis: { ...lines, ...gap, rotation: 90, direction: "clockwise", tickvals: labels.map((_, axis) => (360 * axis) / labels.length), ticktext: labels },
    };
    return { polar, height: 340, margin: { l: 78, r: 78, t: 36, b: 36 }, showlegend: true, legend: { y: -0.14, yanchor: "top" }, dragmode: false };
  };

  Acdc.modelChip = ({ name, author, generation }) => {
    const mark = generation === -1 ? el("span.seed-mark") : el("span.dot", { style: { background: Report.nodeColour(author) } });
    return el("span.chip", { title: name }, mark, el(generation === -1 ? "bdi" : "bdi.mono", name));
  };

  Acdc.modelButton = (model) => {
    const onclick = () => Acdc.choose({ model: model.id });
    return el("button.link", { type: "button", "data-key": model.id, "aria-pressed": model === Acdc.page.model, onclick }, Acdc.modelChip(model));
  };

  /** The models that have a row of results, the fittest first. */
  Acdc.ranked = ({ results, models }) => {
    const fitness = (id) => Acdc.share(results.models[id].score);
    const ids = Object.keys(results.rows).sort((a, b) => fitness(b) - fitness(a) || results.models[b].cells - results.models[a].cells);
    return ids.map((id) => models.get(id));
  };

  Acdc.ADAPTATIONS = {
    seed: { label: "given", colour: "var(--series-6)" },
    initial: { label: "first pool", colour: "var(--series-7)" },
    novel: { label: "novel", colour: "var(--series-5)" },
    harder: { label: "harder", colour: "var(--series-1)" },
    easier: { label: "easier", colour: "var(--series-3)" },
  };
}
