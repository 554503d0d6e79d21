// What a domain may change in the grid section. Its own module assigns to `domain` and `words`; most domains need none.
import { format, onData } from "../frame/index.js";

/** To so many decimals, unless that would show nothing or be long. Two decimals are for a cell, which is narrow. */
function formatFitness(fitness, digits = 2) {
  const size = Math.abs(fitness);
  if (size === 0 || (size >= 0.01 && size < (digits > 2 ? 1e12 : 1000))) return format.fixed(fitness, digits);
  return fitness.toLocaleString("en", { notation: size > 1 && size < 1e15 ? "compact" : "scientific", maximumSignificantDigits: digits + 1 });
}

export const domain = {
  formatFitness,
  formatLength: (length) => `length ${format.count(length)}`,
  candidatesOf: (section) => section.candidates,
  /** @type {(line: string) => unknown} A line of source, with keywords in `b` and comments in `i`. */
  highlight: (line) => line,
  /** @type {(id: string, section: any) => string | false} Names a parent that no node bred. */
  nameStranger: () => false,
  /** @type {(id: string | null, view: any) => void} Adds to the chosen cell's card. Null is for a cell whose code is not at hand. */
  drawCell: () => {},
};

export const words = {
  whenFilled: "Once a cell is filled, it is shown here.",
  published: "their best claims",
  claimsLabel: "Claimed",
  mergedVerified: "Fitness as measured again for this report. A dot marks the node that bred it.",
  mergedReported: "The highest fitness in any node's archive, by its own word.",
  nodeClaims: "Its best claims, less what was refuted. Only claims that lead the network are measured again (teal, ✓); the rest are its own word.",
  nodeReported: "Its present archive, by its own word. It may hold peers' champions.",
  claimsCurve: ["Claims", "The best that each node had claimed within its first so many calls, and all of that merged. The lines are the nodes' word, less what was refuted; the diamond is verified."],
  ownCurve: ["Each node's archive", "Each node's own archive at the end of each round, by its own word. Nodes keep no past archives, so these can't be merged."],
  source: "Its author's text, which stands for the code that was scored.",
  listing: "A listing of the code, which came with no source.",
  falseSource: "A listing of the code. The source that came with it does not stand for it, and is not shown.",
};

const USUAL = { ...words };
const SHARED_ARCHIVE = {
  ...Object.fromEntries(["published", "claimsLabel", "mergedReported", "nodeClaims", "claimsCurve", "ownCurve"].map((key) => [key, USUAL[key]])),
  mergedVerified: "Fitness as measured again for this report. It is a training score, as the nodes evolve for it. A dot marks the node that bred it.",
  nodeReported: "Its present archive, by its own word. It holds peers' elites wherever they are fitter.",
};

onData(({ summary }) => summary.verified.is_training_score && Object.assign(words, SHARED_ARCHIVE));
