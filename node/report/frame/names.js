// Nodes and models have one name and one colour all over a page, and through its updates.
import { el, onData } from "./elements.js";

const SERIES = 10;

export const seriesColour = (index) => `var(--series-${index % SERIES})`;

function colourer() {
  const places = new Map();
  return (name) => {
    if (!places.has(name)) places.set(name, places.size);
    return seriesColour(places.get(name));
  };
}

const authorColour = colourer();
export const isGenetic = (label) => /^genetic\b/.test(label);
export const dot = (colour, shape = "dot") => el(`span.${shape}`, { style: { background: colour } });

export const nodeColour = (id) => (id ? authorColour(id) : "var(--muted)");
export const modelColour = colourer();

/** All ids begin alike, so the end tells them apart. What has no author came with the experiment. */
export const nodeName = (id) => (id ? id.slice(-8) : "founder");
export const modelName = (label) => (isGenetic(label) ? `${label} (no LLM)` : label);

export const nodeChip = (id) =>
  el("span.chip.mono", { title: id || "Came with the experiment" }, dot(nodeColour(id)), nodeName(id));

export const modelChip = (label) =>
  el(
    "span.chip.model",
    { title: label },
    dot(modelColour(label), "swatch"),
    el("bdi", label || "–"),
    isGenetic(label) && el("span.tag", { title: "Random variation and selection, with no language model" }, "no LLM"),
  );

const MEANINGS = { reported: "The nodes' own word. Nobody has checked it.", verified: "Measured again: replayed for this report, or by an evaluation saved in a folder." };
export const kindBadge = (kind) => el(`span.kind.${kind}`, { title: MEANINGS[kind] }, kind);

// Colours go out in the order of the summary, so that they don't depend on what is drawn first.
onData(({ summary }) => {
  for (const node of summary?.nodes ?? []) {
    nodeColour(node.id);
    modelColour(node.backend);
  }
});
