// What Core War adds to the grid section: each cell's battle, highlighting, and its own words.
import { byId, drawEmpty, el, fill, format } from "../../../report/frame/index.js";
import { domain, words } from "../../../report/grid/domain.js";
import { candidateName } from "../../../report/grid/lineage.js";
import { Player } from "./player.js";
import { highlight } from "./redcode.js";
import "../../../report/grid/section.js";

const player = new Player("grid-stage");

function drawBattle(id, { section, kind, isClicked }) {
  const replay = section.replays[id];
  byId("grid-stage").hidden = !replay;
  if (!replay || isClicked) player.stop();
  if (!id) return;
  if (!replay) return drawEmpty("grid-note", "This page has no room for its replay. Save the source below, and watch it with acdc-node battle --html.");
  player.load(replay, section.rules, [{ name: candidateName(id, section) }, ...section.panel], { key: id, play: isClicked });
  const sentences = [
    kind === "reported" && section.opponents.length > 0 && "Pools are not published, so this is not the battle behind the reported fitness.",
    "score" in replay
      ? `A duel against ${section.panel[replay.lineup[1] - 1].name}. Its score against that opponent, ${format.fixed(replay.score, 0)}, is the nearest to its score on the whole hill.`
      : `Battle ${replay.number + 1} of its ${format.count(replay.battles)} against the panel. It earns ${format.fixed(replay.fitness)} here, which of them all is nearest to its mean of ${format.fixed(replay.mean)}.`,
    !("score" in replay) && replay.lifetimes[0] < section.rules.cycles && "The battle stops at its death.",
  ];
  fill("grid-note", el("p.note", sentences.filter(Boolean).join(" ")));
}

Object.assign(domain, {
  formatFitness: format.fixed,
  formatLength: (length) => format.plural(length, "instruction"),
  candidatesOf: (section) => section.warriors,
  highlight,
  nameStranger: (id, { opponents }) => opponents.includes(id) && "a starting opponent",
  drawCell: drawBattle,
});

Object.assign(words, {
  whenFilled: "Once a cell is filled, its battle plays here.",
  published: "their best against the panel",
  claimsLabel: "Panel",
  mergedVerified: "Fitness against the experiment's fixed panel, played again for this report. A dot marks the node that bred it.",
  mergedReported: "The highest fitness in any node's archive, by its own word. Each has its own opponents, so these are not strictly comparable.",
  nodeClaims: "Its best against the panel, less what was refuted. Only claims that lead the network are played again (teal, ✓); the rest are its own word.",
  nodeReported: "Its present archive against its own opponents, by its own word. It may hold peers' champions.",
  claimsCurve: ["Against the panel", "The best that each node had claimed against the panel within its first so many calls, and all of that merged. The lines are the nodes' word, less what was refuted; the diamond is verified."],
  ownCurve: ["In each node's pool", "Each node's own archive at the end of each round, by its own word. Scores are against its pool, so they rise as the pool grows and fall as it gets harder. Nodes keep no past archives, so these can't be merged."],
  source: "Its author's text, which assembles to the code that fought.",
  falseSource: "A listing of the code. The source that came with it does not assemble to it, and is not shown.",
});
