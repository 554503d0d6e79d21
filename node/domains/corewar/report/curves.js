// QD score and coverage over calls: the nodes' claims against the panel, or their own archives.
"use strict";

{
  const MEANINGS = {
    panel:
      "The best that each node had claimed against the panel within its first so many calls, and all of that merged. The lines are the nodes' word, less what was refuted; the diamond is verified.",
    own: "Each node's own archive at the end of each round, by its own word. Scores are against its pool, so they rise as the pool grows and fall as it gets harder. Nodes keep no past archives, so these can't be merged.",
  };
  const MOST_IN_LEGEND = 6; // nodes; past that, pointing at a line names it
  let kind = "panel";

  function traces({ summary, section }, figure) {
    const showlegend = Object.keys(section.featured).length <= MOST_IN_LEGEND;
    const hovertemplate = `%{y:${figure === "coverage" ? ".0%" : ".2f"}} after %{x:,} calls<extra>%{fullData.name}</extra>`;
    const trace = (name, x, y, line) => ({ name, x, y, line, hovertemplate, mode: x.length > 1 ? "lines" : "markers", marker: { color: line.color } });
    const ofNode = (id, x, y, shape) => ({ ...trace(Report.nodeName(id), x, y, { color: Report.nodeColour(id), width: 1.5, shape }), showlegend });
    if (kind === "own") {
      const nodes = summary.nodes.filter(({ id, history }) => id in section.featured && history.length);
      return nodes.map(({ id, history }) => ofNode(id, history.map((point) => point.calls), history.map((point) => point[figure]), "linear"));
    }
    const { calls, [figure]: merged } = section.curve;
    const verified = { ...trace("verified", calls.slice(-1), calls.length ? [summary.verified[figure]] : [], {}), cliponaxis: false };
    return [
      trace("merged", calls, merged, { color: "var(--reported)", width: 3, shape: "hv" }),
      { ...verified, marker: { color: "var(--verified)", size: 11, symbol: "diamond" } },
      ...Object.entries(section.curves).filter(([, curve]) => curve.calls.length).map(([id, curve]) => ofNode(id, curve.calls, curve[figure], "hv")),
    ];
  }

  function draw(data) {
    const { featured, others } = data.section;
    const busiest = Object.keys(others).length > 0 && ` The ${Object.keys(featured).length} busiest nodes have a line each.`;
    Report.fill("corewar-curves", MEANINGS[kind], busiest);
    Report.choice("corewar-curve-kind", "Scores", [["panel", "Against the panel"], ["own", "In each node's pool"]], kind, (value) => {
      kind = value;
      draw(data);
    });
    for (const [host, figure, tickformat] of [["corewar-qd-score", "qd_score", ""], ["corewar-coverage", "coverage", ".0%"]]) {
      const layout = {
        height: 320,
        showlegend: true,
        uirevision: kind,
        xaxis: { title: { text: "calls by each node" }, rangemode: "tozero" },
        yaxis: { rangemode: "tozero", tickformat },
      };
      Report.chart(host, traces(data, figure), layout, { empty: "No node has published a history of its scores yet." });
    }
  }

  Report.onData(draw);
}
