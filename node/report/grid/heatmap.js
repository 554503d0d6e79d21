// An archive as a heat map, large or as a thumbnail. Row 0 is at the bottom, as on a chart.
// The last measure gives the columns. The others share the rows, the first changing most slowly.
import { button, dot, el, heatStyle, modelName, nodeColour, nodeName } from "../frame/index.js";
import { domain } from "./domain.js";

// Past these a cell has no room for its fitness.
const [MOST_NUMBERED_COLUMNS, MOST_NUMBERED_ROWS] = [9, 30];

const brief = (edge) => edge.toLocaleString("en", { notation: Math.abs(edge) < 1000 ? "standard" : "compact", maximumSignificantDigits: 3 }).replace("K", "k");
const cellsIn = (edges) => edges.reduce((cells, each) => cells * (each.length + 1), 1);

export class HeatMap {
  constructor({ axes, edges }) {
    this.axes = axes;
    this.edges = edges;
    this.columns = edges.at(-1).length + 1;
    this.rows = cellsIn(edges) / this.columns;
  }

  /** A cell's measures, in words. */
  describe(cell) {
    const ranges = this.edges.map((edges, axis) => {
      const bin = Math.floor(cell / cellsIn(this.edges.slice(axis + 1))) % (edges.length + 1);
      const [low, high] = [edges[bin - 1], edges[bin]];
      if (low === undefined) return high === undefined ? "any" : `under ${brief(high)}`;
      return high === undefined ? `${brief(low)} or more` : `${brief(low)} to ${brief(high)}`;
    });
    return ranges.map((range, axis) => `${this.axes[axis]} ${range}`).join(", ");
  }

  #inOrder(cells, draw) {
    return [...Map.groupBy(cells.map(draw), (_, cell) => Math.floor(cell / this.columns)).values()].reverse();
  }

  /** `look` is {shade(elite), tint(elite, cell)}: how dark a cell is, from 0 to 1, and on which scale. */
  large(cells, look, selected, onSelect) {
    const draw = (elite, cell) => {
      const where = this.describe(cell);
      if (!elite) return el("span.vacant", { title: `Empty: ${where}` });
      const tint = look.tint(elite, cell);
      const title = [`Fitness ${domain.formatFitness(elite.fitness, 3)}, ${tint === "verified" ? "verified" : "claimed"}`, where];
      if (elite.id) title.push(`By ${nodeName(elite.author)}, with ${modelName(elite.model)}`);
      const attributes = { class: tint, title: title.join("\n"), "aria-label": title.join(". "), style: heatStyle(look.shade(elite), tint) };
      const hasRoom = this.columns <= MOST_NUMBERED_COLUMNS && this.rows <= MOST_NUMBERED_ROWS;
      return button(cell, cell === selected, () => onSelect(cell), attributes, hasRoom && [domain.formatFitness(elite.fitness), elite.id && dot(nodeColour(elite.author))]);
    };
    const ticks = (axis, side) => {
      const edges = this.edges[axis];
      const stride = Math.ceil(edges.length / 5);
      const tick = (edge, index) => index % stride === 0 && el("span", { style: { [side]: `${(100 * (index + 1)) / (edges.length + 1)}%` } }, brief(edge));
      return el(`div.ticks.${side}`, edges.map(tick));
    };
    const last = this.axes.length - 1;
    return el(
      last ? "div.archive" : "div.archive.strip",
      last > 0 && [el("div.axis.upright", this.axes.slice(0, last).join(", and within that ")), ticks(0, "bottom")],
      el("div.cells", { style: this.#shape() }, this.#inOrder(cells, draw)),
      ticks(last, "left"),
      el("div.axis.level", this.axes[last]),
    );
  }

  thumbnail(cells, look) {
    const draw = (elite, cell) => el("span", { style: elite ? heatStyle(0.15 + 0.85 * look.shade(elite), look.tint(elite, cell)) : {} });
    return el("span.cells", { style: this.#shape() }, this.#inOrder(cells, draw));
  }

  #shape() {
    // Two measures make a square, one a strip, and more a column that grows with its rows.
    const aspect = [6, 1][this.axes.length - 1] ?? Math.min(1, Math.max(0.5, 12 / this.rows));
    return { "--aspect": aspect, "--rows": this.rows, "--columns": this.columns, "--crowding": Math.max(6, this.rows, this.columns) / 6 };
  }
}
