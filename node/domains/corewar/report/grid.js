// An archive as a heat map, large or as a thumbnail. Row 0 is at the bottom, as on a chart.
"use strict";

{
  const { el, format } = Report;
  const MOST_NUMBERED = 9; // columns; past that a cell has no room for its fitness

  const brief = (edge) => edge.toLocaleString("en", { notation: edge < 1000 ? "standard" : "compact", maximumSignificantDigits: 3 }).replace("K", "k");

  CoreWar.Grid = class {
    constructor({ axes, edges }) {
      Object.assign(this, { axes, edges });
      [this.rows, this.columns] = edges.map((each) => each.length + 1);
    }

    /** A cell's measures, in words. */
    describe(cell) {
      const ranges = [Math.floor(cell / this.columns), cell % this.columns].map((bin, axis) => {
        const [low, high] = [this.edges[axis][bin - 1], this.edges[axis][bin]];
        if (low === undefined) return high === undefined ? "any" : `under ${brief(high)}`;
        return high === undefined ? `${brief(low)} or more` : `${brief(low)} to ${brief(high)}`;
      });
      return ranges.map((range, axis) => `${this.axes[axis]} ${range}`).join(", ");
    }

    #inOrder(cells, draw) {
      const rows = Array.from({ length: this.rows }, (_, row) => cells.slice(row * this.columns, (row + 1) * this.columns).map((elite, column) => draw(elite, row * this.columns + column)));
      return rows.reverse();
    }

    /** `look` is {highest, tint(elite, cell)}: what the darkest cell stands for, and each one's scale. */
    large(cells, look, selected, onSelect) {
      const draw = (elite, cell) => {
        const where = this.describe(cell);
        if (!elite) return el("span.vacant", { title: `Empty: ${where}` });
        const tint = look.tint(elite, cell);
        const title = [`Fitness ${format.fixed(elite.fitness, 3)}, ${tint === "verified" ? "verified" : "claimed"}`, where];
        if (elite.id) title.push(`By ${Report.nodeName(elite.author)}, with ${Report.modelName(elite.model)}`);
        const attributes = { type: "button", "data-key": cell, title: title.join("\n"), "aria-label": title.join(". "), "aria-pressed": cell === selected };
        return el(
          `button.${tint}`,
          { ...attributes, style: Report.heat(elite.fitness / look.highest, tint), onclick: () => onSelect(cell) },
          this.columns <= MOST_NUMBERED && [format.fixed(elite.fitness), elite.id && el("span.dot", { style: { background: Report.nodeColour(elite.author) } })],
        );
      };
      const ticks = (axis, side) => {
        const edges = this.edges[axis];
        const stride = Math.ceil(edges.length / 5);
        const tick = (edge, index) => index % stride === 0 && el("span", { style: { [side]: `${(100 * (index + 1)) / (edges.length + 1)}%` } }, brief(edge));
        return el(`div.ticks.${side}`, edges.map(tick));
      };
      return el(
        "div.archive",
        el("div.axis.upright", this.axes[0]),
        ticks(0, "bottom"),
        el("div.cells", { style: this.#shape() }, this.#inOrder(cells, draw)),
        ticks(1, "left"),
        el("div.axis.level", this.axes[1]),
      );
    }

    thumbnail(cells, look) {
      const draw = (elite, cell) => el("span", { style: elite ? Report.heat(0.15 + (0.85 * elite.fitness) / look.highest, look.tint(elite, cell)) : {} });
      return el("span.cells", { style: this.#shape() }, this.#inOrder(cells, draw));
    }

    #shape() {
      return { "--rows": this.rows, "--columns": this.columns, "--crowding": Math.max(6, this.rows, this.columns) / 6 };
    }
  };
}
