// The task map, one task's ancestry, the kinds of adaptation, and the list of tasks.
"use strict";

{
  const { el, fill, format } = Report;
  const { ADAPTATIONS } = Acdc;
  const NO_TASK = "No task has been shared yet.";
  const MAX_CHAIN = 30;
  const MAX_AUTHORS = 8;
  const FRAME_MS = 600;
  let playing;

  const scoreOf = (task, { results }) => results.tasks[task.id]?.score;
  const verifiedRates = ({ kind }) => kind === "verified" && "The pass rates are verified; the rest is the nodes' word.";

  Acdc.describeTask = (task, page) => {
    const score = scoreOf(task, page);
    const opening = Acdc.clip(task.instruction.replace(/\s+/g, " "), 60);
    return `${Acdc.clip(task.name, 60)}\n${opening}\n${score ? `solved by ${Acdc.outOf(score)} models` : "not tried yet"}`;
  };

  /** `[name, marker, whether a task belongs]`, for each way to colour the map. */
  const GROUPS = {
    capability: ({ data }) =>
      data.tasks.groups.map((name, index) => [name, { color: name === "other" ? "var(--muted)" : Report.series(index) }, (task) => task.group === name]),
    rate: (page) => [
      ["not tried", { color: "var(--muted)", symbol: "circle-open" }, (task) => !scoreOf(task, page)],
      ["unsolved", { color: "var(--bad)", symbol: "x" }, (task) => scoreOf(task, page)?.[0] === 0],
      ["up to half solve it", { color: `var(--${page.kind}-high)` }, (task) => Acdc.share(scoreOf(task, page)) <= 0.5],
      ["most do", { color: `var(--${page.kind}-low)`, line: { color: `var(--${page.kind})`, width: 1 } }, () => true],
    ],
    adaptation: () => Object.entries(ADAPTATIONS).map(([name, { label, colour }]) => [label, { color: colour }, (task) => task.adaptation === name]),
    author: ({ data }) => {
      const authors = [...Map.groupBy(data.tasks.shown, ({ author }) => author)].sort((a, b) => b[1].length - a[1].length).slice(0, MAX_AUTHORS);
      const named = authors.map(([author]) => [Report.nodeName(author), { color: Report.nodeColour(author) }, (task) => task.author === author]);
      return [...named, ["others", { color: "var(--muted)" }, () => true]];
    },
  };

  function basisOfMap({ data: { tasks, evaluation } }, placed) {
    const again = "Run evaluate with --embedder again to";
    if (!tasks.embedder) {
      const wording = "A t-SNE of the instructions' words and word pairs, with all numbers alike. Neighbours are worded alike; no model has read them for meaning.";
      return [wording, evaluation.diversity && `Most tasks are newer than the saved embeddings. ${again} map them by meaning.`];
    }
    const newer = tasks.shown.length - placed.length;
    return [`A t-SNE of the tasks as ${tasks.embedder} embeds them.`, newer > 0 && `${again} add ${format.plural(newer, "newer task")}.`];
  }

  function drawMap(page) {
    const { left_out } = page.data.tasks;
    const shown = page.data.tasks.shown.filter(({ point }) => point);
    const colourings = [["capability", "Capability"], ["rate", "Pass rate"], ["adaptation", "Kind"], ["author", "Author"]];
    const by = Acdc.option("task-map", "colour", "Colour by", shown.length ? colourings : []);
    Acdc.caption("task-map", by === "rate" && page.kind, ...basisOfMap(page, shown), Acdc.leftOut(left_out, "task"));
    const plot = Acdc.part("task-map", "task-map-plot");
    const until = drawTimeline([...new Set(shown.map(({ generation }) => generation ?? 0))].sort((a, b) => a - b));

    const size = shown.length > 300 ? 6 : 10;
    const at = (tasks) => ({ x: tasks.map(({ point }) => point[0]), y: tasks.map(({ point }) => point[1]), mode: "markers" });
    const groups = shown.length ? GROUPS[by](page) : [];
    const members = Map.groupBy(shown.filter(({ generation }) => generation <= until), (task) => groups.find(([, , has]) => has(task)));
    const traces = groups.map((group) => {
      const tasks = members.get(group) ?? [];
      const text = tasks.map((task) => Acdc.describeTask(task, page));
      const marker = { size, opacity: 0.85, ...group[1] };
      return { ...at(tasks), name: Acdc.clip(group[0], 24), marker, text, customdata: tasks.map(({ id }) => id), hovertemplate: "%{text}<extra></extra>" };
    });
    const ring = { size: size + 9, color: "rgba(0,0,0,0)", line: { color: "var(--ink)", width: 1.5 } };
    traces.push({ ...at(page.task?.point && page.task.generation <= until ? [page.task] : []), marker: ring, hoverinfo: "skip", showlegend: false });
    const axis = { visible: false, range: [-1.08, 1.08] };
    const layout = { height: 440, xaxis: axis, yaxis: axis, showlegend: true, legend: { y: 0, yanchor: "top" } };
    Report.chart(plot, traces, layout, { zoom: true, empty: NO_TASK, onClick: (point) => Acdc.choose({ task: point.customdata }) });
  }

  /** A slider over the generations in which tasks were written. Gives the last one to show. */
  function drawTimeline(generations) {
    const host = Acdc.part("task-map", "timeline", "div.timeline");
    if (!host.firstChild) fill(host, el("button", { type: "button" }), el("input", { type: "range", min: 0, "aria-label": "Tasks written up to generation" }), el("output"));
    const [button, slider, output] = host.children;
    const last = generations.length - 1;
    const place = generations.findLastIndex((generation) => generation <= (Acdc.chosen.until ?? Infinity));
    const goTo = (place, plays) => {
      clearTimeout(playing);
      playing = plays && place < last ? setTimeout(() => goTo(place + 1, true), Math.min(FRAME_MS, 20_000 / last)) : undefined;
      Acdc.chosen.until = place < last ? generations[place] : undefined;
      drawMap(Acdc.page);
    };
    host.hidden = last < 1;
    Object.assign(slider, { max: last, value: place, oninput: () => goTo(slider.valueAsNumber, false) });
    Object.assign(button, { textContent: playing ? "Pause" : "Play", onclick: () => (playing ? goTo(place, false) : goTo(place < last ? place : 0, true)) });
    output.textContent = `up to generation ${format.count(generations[Math.max(0, place)])}`;
    return generations[Math.max(0, place)];
  }

  function step(task, page) {
    const { label, colour } = ADAPTATIONS[task.adaptation];
    const score = scoreOf(task, page);
    const name = el("button.link", { type: "button", "data-key": task.id, onclick: () => Acdc.choose({ task: task.id }) }, el("bdi", task.name));
    const rate = score ? el("span.score", Acdc.meter(Acdc.share(score)), `${Acdc.outOf(score)} models`) : el("span.score.muted", "not tried");
    const origin = [
      Acdc.capital(label),
      task.generation !== null && ` in generation ${format.count(task.generation)}`,
      task.author ? ` by ${Report.nodeName(task.author)}` : " by the founder",
      task.parent_pass_rate !== null && `, when ${format.percent(task.parent_pass_rate)} were said to solve its parent`,
      ".",
    ];
    const answer = task.check === "python" ? "Scored by its own Python. " : ["Answer: ", el("bdi", task.reference), ". "];
    return el("li", { style: { "--step": colour } }, el("header", name, rate), el("p.quoted", task.instruction || "Its code writes the instruction."), el("p.muted", answer, origin));
  }

  Acdc.figure(drawMap);

  Acdc.figure((page) => {
    const chain = [...Acdc.ancestry(page.task, page.tasks)];
    const end = chain.at(-1)?.has_parent && "The last one's parent is not here: a built-in example, or a task that is no longer shared or was left out.";
    Acdc.caption("task-chain", "reported", verifiedRates(page), chain.length > 1 && "The newest comes first.", Acdc.leftOut(chain.length - MAX_CHAIN, "ancestor") || end);
    if (!chain.length) return Report.empty("task-chain", NO_TASK);
    // Redrawing would lose the reader's place in the list.
    const list = el("ol.chain", chain.slice(0, MAX_CHAIN).map((task) => step(task, page)));
    if (!list.isEqualNode(Report.byId("task-chain").firstChild)) fill("task-chain", list);
  });

  Acdc.figure(({ data: { adaptations } }) => {
    const kinds = Object.keys(ADAPTATIONS).map((name) => ({ ...adaptations.kinds.find((kind) => kind.name === name), ...ADAPTATIONS[name] })).filter(({ total }) => total);
    const sum = (values) => values.reduce((a, b) => a + b, 0);
    const all = sum(kinds.map(({ total }) => total));
    const overall = {
      type: "bar",
      orientation: "h",
      x: kinds.map(({ total }) => total),
      y: kinds.map(({ label }) => label),
      text: kinds.map(({ total }) => `${format.count(total)} (${format.percent(total / all)})`),
      textposition: "outside",
      cliponaxis: false,
      hoverinfo: "skip",
      width: Math.min(0.6, 0.15 * kinds.length),
      marker: { color: kinds.map(({ colour }) => colour) },
    };
    Report.chart("adaptations", [overall], { xaxis: { visible: false }, yaxis: { autorange: "reversed", showgrid: false }, margin: { r: 90 } }, { empty: NO_TASK });

    const x = adaptations.spans.map(([first, last]) => (first === last ? `${first}` : `${first}–${last}`));
    const bars = kinds.map(({ label, colour, counts }) => ({ type: "bar", name: label, x, y: counts, marker: { color: colour } }));
    const undated = all - sum(kinds.flatMap(({ counts }) => counts));
    Acdc.caption("adaptations-generation", null, undated > 0 && `Left out for naming no generation: ${format.plural(undated, "task")}.`);
    const xaxis = { type: "category", title: { text: "Generations in which tasks were written" }, nticks: 12, range: [-0.6, Math.max(4, x.length) - 0.4] };
    const layout = { barmode: "stack", hovermode: "x unified", showlegend: true, legend: { traceorder: "normal" }, xaxis, yaxis: { title: { text: "Tasks" } } };
    Report.chart("adaptations-generation", bars, layout, { empty: all ? "No task names its generation." : NO_TASK });
  });

  Acdc.figure((page) => {
    const { shown, left_out } = page.data.tasks;
    const rate = (task) => Acdc.share(scoreOf(task, page));
    const columns = [
      { label: "Task", value: ({ name }) => name, show: ({ name }) => el("bdi", Acdc.clip(name, 40)) },
      { label: "Instruction", value: ({ instruction }) => instruction, show: ({ instruction }) => el("bdi.muted.opening", Acdc.clip(instruction, 120)) },
      { label: "Kind", value: ({ adaptation }) => ADAPTATIONS[adaptation].label },
      { label: "Author", value: ({ author }) => Report.nodeName(author), show: ({ author }) => Report.node(author) },
      { label: "Generation", value: ({ generation }) => generation, number: true },
      { label: "Pools", title: "The nodes on which it is active", value: ({ pools }) => pools, number: true },
      { label: "Pass rate", value: rate, show: (task) => format.percent(rate(task)), number: true },
    ];
    const onSelect = ({ id }) => {
      Acdc.choose({ task: id });
      Report.byId("task-chain").scrollIntoView({ block: "center" });
    };
    Acdc.caption("task-list", "reported", verifiedRates(page), Acdc.leftOut(left_out, "task"), left_out > 0 && "aggregate --json lists them all.");
    Report.table("task-list", { rows: shown, columns, sort: [4, -1], pageSize: 8, key: ({ id }) => id, selected: page.task?.id, onSelect, empty: NO_TASK });
  });
}
