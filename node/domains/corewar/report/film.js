// Reading a recorded battle, in the form that replays.py describes. Nothing is simulated here.
"use strict";

const CoreWar = {};

CoreWar.readFilm = async ({ film, frames, lineup }, size) => {
  const deflated = Uint8Array.from(atob(film), (character) => character.charCodeAt(0));
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  const seats = lineup.length;
  const column = (index) => new Int32Array(buffer, 4 * frames * index, frames);
  const cells = new Uint8Array(buffer, 4 * frames * (1 + 2 * seats));
  for (let index = size; index < cells.length; index++) cells[index] ||= cells[index - size];
  return {
    cycles: column(0),
    processes: lineup.map((_, seat) => column(1 + seat)),
    nextAddresses: lineup.map((_, seat) => column(1 + seats + seat)),
    pictures: Array.from({ length: frames }, (_, frame) => cells.subarray(frame * size, (frame + 1) * size)),
  };
};

/** What a picture's cell says. An untouched one has the seat -1. */
CoreWar.seatOf = (mark) => (mark - 1) >> 1;
CoreWar.wasExecuted = (mark) => mark % 2 === 0;
