// A source as text, and what changed between two sources.
import { el } from "../frame/index.js";

const MAX_COMPARED = 500; // lines

/** Each line of both, as [text, the tag that marks its change], by their longest common subsequence. */
function compare(before, after) {
  const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      common[i][j] = before[i] === after[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const lines = [];
  for (let i = 0, j = 0; i < before.length || j < after.length; ) {
    if (before[i] === after[j]) {
      lines.push([after[j++], "span"]);
      i++;
    } else if (i < before.length && (j === after.length || common[i + 1][j] >= common[i][j + 1])) lines.push([before[i++], "del"]);
    else lines.push([after[j++], "ins"]);
  }
  return lines;
}

const block = (lines, highlight) => el("pre.source", { tabindex: 0, "data-key": "source" }, lines.map(([text, tag]) => el(tag, highlight(text), "\n")));

export const sourceBlock = (source, highlight) => block(source.split("\n").map((text) => [text, "span"]), highlight);

export function changesBlock(before, after, highlight) {
  const [old, now] = [before.split("\n"), after.split("\n")];
  if (Math.max(old.length, now.length) > MAX_COMPARED) return el("p.empty", "These sources are too long to compare.");
  return block(compare(old, now), highlight);
}
