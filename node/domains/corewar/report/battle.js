// The page of `battle --html`.
import { drawChoice, drawTable, el, fill, format, numberColumn, onData } from "../../../report/frame/index.js";
import { sourceBlock } from "../../../report/grid/source.js";
import { seatSwatch } from "./film.js";
import { Player } from "./player.js";
import { highlight } from "./redcode.js";

onData(({ rules, warriors, replays }) => {
  const player = new Player("battle-player");

  function outcome({ lifetimes }) {
    const living = warriors.filter((_, seat) => lifetimes[seat] === rules.cycles);
    if (living.length > 1) return `A tie: ${format.count(living.length)} are alive when time is up.`;
    const cycle = 1 + Math.max(...lifetimes.filter((each) => each < rules.cycles));
    return [el("bdi", living[0].name), ` wins in cycle ${format.count(cycle)}.`];
  }

  function showRound(round, { play = true } = {}) {
    player.load(replays[round], rules, warriors, { key: round, play });
    fill("battle-outcome", outcome(replays[round]));
  }

  const rounds = replays.map((_, round) => [round, `Round ${round + 1}`]);
  drawChoice("battle-round", "Round", rounds, 0, showRound).hidden = rounds.length < 2;
  showRound(0, { play: false });

  const showSource = ({ name, source }) => fill("battle-source", el("h4", el("bdi", name)), sourceBlock(source, highlight));
  const name = (row) => el("span.chip", seatSwatch(row.seat), el("bdi", { title: row.author }, row.name));
  drawTable("battle-results", {
    rows: warriors.map((warrior, seat) => ({ ...warrior, seat })),
    columns: [
      { label: "Warrior", value: (row) => row.name, show: name },
      ...["Wins", "Ties", "Losses", "Score"].map((label) => numberColumn(label, label.toLowerCase())),
    ],
    sort: [4, -1],
    key: (row) => row.seat,
    selected: 0,
    onSelect: showSource,
  });
  showSource(warriors[0]);
});
