// The grid, and the warrior in the chosen cell. What the reader chose outlasts new data.
"use strict";

{
  const { el, fill, byId, format } = Report;
  const MEANINGS = {
    merged: {
      verified: "Fitness against the experiment's fixed panel, played again for this report. A dot marks the node that bred it.",
      reported: "The highest fitness in any node's archive, by its own word. Each has its own opponents, so these are not strictly comparable.",
    },
    node: {
      verified: "Its best against the panel, less what was refuted. Only claims that lead the network are played again (teal, ✓); the rest are its own word.",
      reported: "Its present archive against its own opponents, by its own word. It may hold peers' champions.",
    },
  };
  const player = new CoreWar.Player("corewar-player");
  const chosen = { kind: "verified", node: null, cell: null, reading: null, view: "source" };
  let section, grid;

  function choose(changes, { play = false } = {}) {
    Object.assign(chosen, changes);
    draw(play);
  }

  /** By cell: null, or {fitness}, with `id`, `author` and `model` if the page has room for them. */
  function cellsOf(node) {
    const cells = (node ? (section.featured[node] ?? section.others[node]) : section.merged)[chosen.kind];
    return cells.map((each, cell) => {
      if (typeof each !== "number") return each;
      const leader = section.merged[chosen.kind][cell];
      return leader?.signed_by === node ? leader : { fitness: each };
    });
  }

  function isVerified(elite, cell) {
    const leader = section.merged.verified[cell];
    return chosen.kind === "verified" && leader?.id === elite.id && leader?.fitness === elite.fitness;
  }

  function drawGrids(cells) {
    const look = {
      highest: Math.max(...section.merged[chosen.kind].map((each) => each?.fitness ?? 0)) || 1,
      tint: (elite, cell) => (isVerified(elite, cell) ? "verified" : "reported"),
    };
    fill("corewar-title", chosen.node ? ["Node ", Report.node(chosen.node)] : "Merged archive");
    const kinds = [["verified", chosen.node ? "Panel" : "Verified"], ["reported", "Reported"]];
    Report.choice("corewar-kind", "Archive", kinds, chosen.kind, (kind) => choose({ kind }));
    fill("corewar-grid", grid.large(cells, look, chosen.cell, selectCell)).classList.toggle("of-node", Boolean(chosen.node));
    fill("corewar-meaning", MEANINGS[chosen.node ? "node" : "merged"][chosen.kind]);

    const thumbnail = (node) => {
      const own = cellsOf(node);
      const filled = own.filter(Boolean);
      const title = `QD score ${format.fixed(filled.reduce((sum, each) => sum + each.fitness, 0))}, ${format.plural(filled.length, "cell")}`;
      const attributes = { type: "button", title, "data-key": node ?? "merged", "aria-pressed": node === chosen.node, onclick: () => choose({ node }) };
      return el("button", attributes, grid.thumbnail(own, look), node ? Report.node(node) : el("span.chip", "merged"));
    };
    const [featured, others] = [Object.keys(section.featured), Object.keys(section.others)];
    fill("corewar-nodes", featured.length > 0 && [null, ...featured].map(thumbnail));
    const menu = others.map((node) => [node, Report.nodeName(node)]).sort((a, b) => a[1].localeCompare(b[1]));
    Report.choice("corewar-more", "Another node", [[null, format.plural(others.length, "more node")], ...menu], chosen.node, (node) => choose({ node })).hidden = !others.length;
  }

  function selectCell(cell) {
    player.stop();
    choose({ cell, reading: null }, { play: true });
    // On a narrow screen the battle lies below the grid.
    const card = byId("corewar-cell");
    if (card.offsetTop > byId("corewar-grid").offsetTop) card.scrollIntoView();
  }

  function drawFacts(elite) {
    const opener = chosen.kind === "verified" && section.openers[chosen.cell];
    const fact = (term, ...content) => [el("dt", term), el("dd", content)];
    const fitness = el("span.fitness", el("span.muted", "fitness"), el("strong", format.fixed(elite.fitness, elite.id ? 3 : 2)), Report.kind(isVerified(elite, chosen.cell) ? "verified" : "reported"));
    fill(
      "corewar-facts",
      el("div.heading", el("h3", { title: elite.id }, el("bdi", elite.id ? CoreWar.nameOf(elite.id, section.warriors) : "A warrior")), fitness),
      el(
        "dl.facts",
        fact("Cell", grid.describe(chosen.cell)),
        elite.id && fact("Bred by", Report.node(elite.author), Report.model(elite.model), elite.signed_by !== elite.author && [el("span.muted", "reported by"), Report.node(elite.signed_by)]),
        opener && fact("Opened by", Report.node(opener.author), Report.model(opener.model), el("span.muted", `at its call ${format.count(opener.calls)}`)),
      ),
    );
  }

  function drawBattle({ id }, play) {
    const replay = section.replays[id];
    byId("corewar-player").hidden = !replay;
    if (!replay) {
      player.stop();
      if (!section.warriors[id]) return Report.empty("corewar-battle", `This warrior's code is not at hand. ${CoreWar.whyMissing(id, section.warriors)}`);
      return Report.empty("corewar-battle", "This page has no room for its replay. Save the source below, and watch it with acdc-node battle --html.");
    }
    player.load(replay, section.rules, [{ name: CoreWar.nameOf(id, section.warriors) }, ...section.panel], { key: id, play });
    const sentences = [
      chosen.kind === "reported" && "Pools are not published, so this is not the battle behind the reported fitness.",
      `Battle ${replay.number + 1} of its ${format.count(replay.battles)} against the panel. It earns ${format.fixed(replay.fitness)} here, which of them all is nearest to its mean of ${format.fixed(replay.mean)}.`,
      replay.lifetimes[0] < section.rules.cycles && "The battle stops at its death.",
    ];
    fill("corewar-battle", el("p.note", sentences.filter(Boolean).join(" ")));
  }

  function drawSource(id) {
    const NOTES = {
      source: "Its author's text, which assembles to the code that fought.",
      listing: "A listing of the code, which came with no source.",
      false: "A listing of the code. The source that came with it does not assemble to it, and is not shown.",
    };
    const warrior = section.warriors[id];
    const parent = section.warriors[warrior.parents[0]];
    fill("corewar-reading", "Source: ", el("bdi", CoreWar.nameOf(id, section.warriors)));
    const views = [["source", "Source"], ["changes", "Changes"]];
    Report.choice("corewar-view", "Show", views, chosen.view, (view) => choose({ view })).hidden = !parent;
    const compares = parent && chosen.view === "changes";
    redraw("corewar-source", [id, compares, warrior], () => [
      compares ? CoreWar.changes(parent.source, warrior.source) : CoreWar.source(warrior.source),
      el("p.note", NOTES[warrior.text], compares && [" Compared with its parent, ", el("bdi", CoreWar.nameOf(warrior.parents[0], section.warriors)), "."]),
    ]);
  }

  /** Only when `content` has changed, so that a live update leaves selected text alone. */
  const drawn = new Map();
  function redraw(host, content, build) {
    const text = JSON.stringify(content);
    if (text !== drawn.get(host)) fill(host, build());
    drawn.set(host, text);
  }

  let shownId;
  function draw(play) {
    if (!(chosen.node in section.featured || chosen.node in section.others)) chosen.node = null;
    const cells = cellsOf(chosen.node);
    if (!cells[chosen.cell]) {
      const fitnesses = cells.map((each) => each?.fitness ?? -1);
      chosen.cell = cells.some(Boolean) ? fitnesses.indexOf(Math.max(...fitnesses)) : null;
    }
    drawGrids(cells);

    const elite = cells[chosen.cell];
    const isKnown = Boolean(section.warriors[elite?.id]);
    byId("corewar-ancestry").hidden = byId("corewar-text").hidden = !isKnown;
    if (!elite) {
      player.stop();
      byId("corewar-player").hidden = true;
      fill("corewar-facts");
      return Report.empty("corewar-battle", "No warrior yet. Once a cell is filled, its battle plays here.");
    }
    drawFacts(elite);
    drawBattle(elite, play);
    if (!isKnown) return;
    if (elite.id !== shownId) byId("corewar-lineage").scrollTop = 0;
    if (elite.id !== shownId || !section.warriors[chosen.reading]) chosen.reading = elite.id;
    shownId = elite.id;
    fill("corewar-lineage", CoreWar.lineage(elite.id, section, chosen.reading, (reading) => choose({ reading })));
    drawSource(chosen.reading);
  }

  Report.onData((data) => {
    section = data.section;
    grid = new CoreWar.Grid(data.summary.grid);
    draw(false);
  });
}
