// Who and which model has cells to their name, and whose claims were false.
import { drawTable, el, fill, format, keptChoice, kindBadge, modelChip, modelColour, modelName, nodeChip, nodeColour, nodeName, onData, sum } from "../frame/index.js";

const GROUPS = {
  model: { label: "Model", name: modelName, chip: modelChip, colour: modelColour },
  author: { label: "Node", name: nodeName, chip: nodeChip, colour: nodeColour },
};
const [choice, table] = [el("div.controls"), el("div")];
fill("network-board", choice, table);

function drawBoard(board) {
  const by = keptChoice(choice, "Group the board", [["model", "By model"], ["author", "By node"]], "model", () => drawBoard(board));
  const group = GROUPS[by];
  const rows = [...Map.groupBy(board.rows, (credit) => credit[by])].map(([name, credits]) => ({
    name,
    counts: board.columns.map((_, index) => sum(credits.map((credit) => credit.counts[index]))),
  }));
  const most = rows.reduce((most, row) => Math.max(most, row.counts.at(-1)), 1);
  const meter = (row) => el("span.meter", el("span", { style: { width: `${(100 * row.counts.at(-1)) / most}%`, background: group.colour(row.name) } }));
  const counts = board.columns.map((label, index) => ({ label, number: true, value: (row) => row.counts[index] }));
  if (counts.length) counts.at(-1).show = (row) => [meter(row), el("span.count", format.count(row.counts.at(-1)))];
  const columns = [{ label: group.label, value: (row) => group.name(row.name), show: (row) => group.chip(row.name) }, ...counts];
  drawTable(table, { rows, columns, sort: [counts.length, -1], empty: "No cell is filled yet." });
  choice.hidden = !rows.length;
}

function drawRefuted({ refuted, refuted_count }) {
  const text = (label, name) => ({ label, value: (row) => row[name] });
  const columns = [
    { label: "Node", value: (row) => nodeName(row.author), show: (row) => nodeChip(row.author) },
    text("Subject", "subject"),
    text("Claimed", "claimed"),
    text("Found", "found"),
    {
      label: "Found by",
      value: (row) => (row.by ? nodeName(row.by) : "measuring again"),
      show: (row) => el("span.chip", row.by ? [nodeChip(row.by), kindBadge("reported")] : "measuring again"),
    },
  ];
  drawTable("network-refuted", { rows: refuted, columns, empty: "No claim has been refuted." });
  const shown = `These are the first ${format.count(refuted.length)} of ${format.count(refuted_count)}.`;
  fill("network-refuted-note", refuted_count > refuted.length && shown);
}

onData(({ network }) => {
  fill("network-board-note", network.board.note);
  drawBoard(network.board);
  drawRefuted(network);
});
