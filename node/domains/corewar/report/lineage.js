// A warrior's line of descent, as far as the page knows it, and why it ends where it does.
"use strict";

{
  const { el, format } = Report;
  const MADE = { new: "from nothing", mutate: "mutated", crossover: "crossed", repair: "repaired", polish: "polished" };

  CoreWar.nameOf = (id, warriors) => warriors[id]?.name || `Warrior ${id.slice(0, 8)}`;

  /** Why the page has no such warrior. */
  CoreWar.whyMissing = (id, warriors) =>
    id in warriors
      ? "Nodes publish the code of their latest champions and their best against the panel, and of the rest only a hash. The folder of the node that bred it holds it: name that folder to aggregate."
      : "It is left out to keep this page small. A report of fewer nodes, by their folders or with --exclude, has more room.";

  CoreWar.lineage = (id, { warriors, opponents }, reading, onRead) => {
    const link = (each, key) => {
      if (!warriors[each]) return el("span.muted", { title: each }, opponents.includes(each) ? "a starting opponent" : `${each.slice(0, 8)} (not at hand)`);
      const attributes = { type: "button", title: each, "data-key": key, "aria-pressed": each === reading, onclick: () => onRead(each) };
      return el("button", attributes, el("bdi", CoreWar.nameOf(each, warriors)));
    };

    const step = (each, depth) => {
      const { author, model, operator, parents, round, length } = warriors[each];
      const made = Object.hasOwn(MADE, operator) ? MADE[operator] : operator;
      const facts = [made, round !== null && `round ${format.count(round + 1)}`, format.plural(length, "instruction")].filter(Boolean).join(" · ");
      const donors = parents.slice(1).map((donor, index) => [index > 0 && ", ", link(donor, `${depth} ${donor}`)]);
      return el(
        "li",
        { style: { "--node": Report.nodeColour(author) } },
        el("div", link(each, depth), el("bdi.muted", facts)),
        el("div.by", Report.node(author), Report.model(model)),
        donors.length > 0 && el("div.donors", el("span.muted", "with code from "), donors),
      );
    };

    const line = new Set();
    let next = id;
    for (; warriors[next] && !line.has(next); next = warriors[next].parents[0]) line.add(next);
    let end;
    if (line.has(next)) end = "Here the line meets itself: the same code was bred twice.";
    else if (next !== undefined) end = `The line goes on to warrior ${next.slice(0, 8)}, which is not at hand. ${CoreWar.whyMissing(next, warriors)}`;
    return el("ol.lineage", [...line].map(step), end && el("li.end", end));
  };
}
