// Niche novelty between nodes, or between their backends, as a matrix.
import { drawEmpty, el, fill, format, heatStyle, keptChoice, modelChip, modelName, nodeChip, nodeName, onData } from "../frame/index.js";

const [choice, host] = [el("div.controls"), el("div.scroll", { tabindex: 0 })];
fill("network-arrivals", choice, host);

function cell([received, novel], route) {
  if (!received) return el("td.muted", { title: `${route}: nothing arrived` }, "·");
  const title = `${route}: ${format.count(novel)} new of ${format.count(received)}`;
  const share = novel / received;
  return el("td", { title, style: heatStyle(share, "reported") }, format.fixed(share), el("small", `${format.count(novel)} of ${format.count(received)}`));
}

function draw(arrivals) {
  const shown = keptChoice(choice, "Group the arrivals", [["backend", "By backend"], ["node", "By node"]], arrivals.node.left_out ? "backend" : "node", () => draw(arrivals));
  const { names, cells, left_out } = arrivals[shown];
  const [chip, nameOf] = shown === "node" ? [nodeChip, nodeName] : [modelChip, modelName];
  choice.hidden = !names.length;
  fill("network-arrivals-note", left_out > 0 && `These are the busiest; ${format.count(left_out)} more count under “all”.`);
  if (!names.length) return drawEmpty(host, "Nothing has passed between nodes yet.");
  const receivers = [...names.map(nameOf), "all"];
  const head = el("tr", el("th", "from ↓ to →"), names.map((name) => el("th", { scope: "col" }, chip(name))), el("th", { scope: "col" }, "all"));
  const rows = names.map((name, row) =>
    el("tr", el("th", { scope: "row" }, chip(name)), cells[row].map((counts, column) => cell(counts, `${nameOf(name)} to ${receivers[column]}`))),
  );
  fill(host, el("table.arrivals", el("thead", head), el("tbody", rows)));
  fit();
}

function fit() {
  const table = host.querySelector("table");
  if (!table) return;
  table.className = "arrivals";
  for (const tighter of ["turned", "dense"]) if (host.scrollWidth > host.clientWidth) table.classList.add(tighter);
}

addEventListener("resize", fit);
onData(({ network }) => draw(network.arrivals));
