// Reading a recorded battle, in the form that replays.py describes, and painting its core. Nothing is simulated here.
import { dot, el } from "../../../report/frame/index.js";

// The core is dark in either theme, as a dozen hues stay apart best on black.
const EMPTY = [24, 28, 34];
const GAP = "#0d1014";
const COLOURS = [
  [64, 236, 222], [255, 88, 116], [255, 216, 72], [88, 140, 255], [196, 124, 255],
  [126, 222, 76], [255, 148, 56], [214, 220, 230], [255, 138, 220],
];
const WRITTEN = 0.42; // of a warrior's full colour
const DEAD = 0.5; // what is left of a dead warrior's colours
const AFTERGLOW = [0.3, 0.16, 0.07]; // added for a cell that changed in the last frames

export async function readFilm({ film, frames, lineup }, size) {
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
}

/** What a picture's cell says. An untouched one has the seat -1. */
export const seatOf = (mark) => (mark - 1) >> 1;
export const wasExecuted = (mark) => mark % 2 === 0;

/** Past the chosen colours, hues a golden angle apart. */
function rgbOf(seat) {
  const wave = (offset) => Math.round(170 + 85 * Math.cos(2.39996 * seat + offset));
  return COLOURS[seat] ?? [wave(0), wave(2.1), wave(4.2)];
}

export const seatColour = (seat) => `rgb(${rgbOf(seat)})`;
export const seatSwatch = (seat) => dot(seatColour(seat), "swatch");

/** Near `aspect` times as wide as high, and without a ragged last row if the size allows. */
function columnsFor(size, aspect) {
  const ideal = Math.min(size, Math.round(Math.sqrt(size * aspect)));
  for (let offset = 0; offset <= ideal / 4; offset++) {
    for (const columns of [ideal + offset, ideal - offset]) if (size % columns === 0) return columns;
  }
  return ideal;
}

export class Core {
  canvas = el("canvas.core", { role: "img", "aria-label": "The core. Each cell has the colour of the warrior that last touched it." });
  #pixels = el("canvas");
  #image;
  #size;
  #hasGaps;

  /** Call it again when the width changes. */
  fit(size) {
    const width = this.canvas.clientWidth || 600;
    const columns = columnsFor(size, width > 900 ? 3.2 : width > 480 ? 2 : 1.25);
    const rows = Math.ceil(size / columns);
    const cell = Math.max(1, Math.round((width * devicePixelRatio) / columns));
    Object.assign(this.#pixels, { width: columns, height: rows });
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round((this.canvas.width * rows) / columns);
    this.#image = new ImageData(columns, rows);
    this.#size = size;
    this.#hasGaps = cell >= 4;
  }

  addressAt({ offsetX, offsetY }) {
    const { width: columns, height: rows } = this.#pixels;
    const part = (offset, length, parts) => Math.max(0, Math.min(parts - 1, Math.floor((offset / length) * parts)));
    const address = part(offsetY, this.canvas.clientHeight, rows) * columns + part(offsetX, this.canvas.clientWidth, columns);
    return address < this.#size ? address : null;
  }

  /** `place` may lie between two frames, which then fade into each other. `only` picks out a seat. */
  draw(film, place, only) {
    const frame = Math.floor(place);
    const tones = Array.from({ length: 1 + 2 * film.processes.length }, (_, mark) => this.#tone(mark, film, frame, only));
    const data = this.#image.data;
    data.fill(0);
    this.#add(data, film, frame, 1 - (place - frame), tones);
    if (place > frame) this.#add(data, film, frame + 1, place - frame, tones);
    this.#pixels.getContext("2d").putImageData(this.#image, 0, 0);

    const context = this.canvas.getContext("2d");
    context.imageSmoothingEnabled = false;
    context.fillStyle = GAP;
    context.fillRect(0, 0, this.canvas.width, this.canvas.height);
    context.drawImage(this.#pixels, 0, 0, this.canvas.width, this.canvas.height);
    if (this.#hasGaps) this.#drawGaps(context);
    film.nextAddresses.forEach((addresses, seat) => {
      if (addresses[frame] >= 0 && (only ?? seat) === seat) this.#drawRing(context, addresses[frame], seat);
    });
  }

  #tone(mark, film, frame, only) {
    const seat = seatOf(mark);
    if (seat < 0) return { span: [0, 0, 0], level: 0 };
    const strength = only === null ? (film.processes[seat][frame] ? 1 : DEAD) : only === seat ? 1 : 0.14;
    return { span: rgbOf(seat).map((full, part) => strength * (full - EMPTY[part])), level: wasExecuted(mark) ? 1 : WRITTEN };
  }

  #add(data, { pictures }, frame, weight, tones) {
    const picture = pictures[frame];
    const earlier = AFTERGLOW.map((_, age) => pictures[Math.max(0, frame - 1 - age)]);
    for (let address = 0; address < picture.length; address++) {
      const mark = picture[address];
      let age = 0;
      while (age < earlier.length && earlier[age][address] === mark) age++;
      const { span, level } = tones[mark];
      const light = Math.min(1, level + (AFTERGLOW[age] ?? 0));
      for (let part = 0; part < 3; part++) data[4 * address + part] += weight * (EMPTY[part] + light * span[part]);
      data[4 * address + 3] = 255;
    }
  }

  #drawGaps(context) {
    const { width, height } = this.canvas;
    const { width: columns, height: rows } = this.#pixels;
    for (let column = 0; column < columns; column++) context.fillRect(Math.round((column * width) / columns), 0, 1, height);
    for (let row = 0; row < rows; row++) context.fillRect(0, Math.round((row * height) / rows), width, 1);
  }

  #drawRing(context, address, seat) {
    const columns = this.#pixels.width;
    const cell = this.canvas.width / columns;
    const radius = Math.max(0.42 * cell, Math.min(1.1 * cell, 8 * devicePixelRatio), 4 * devicePixelRatio);
    context.beginPath();
    context.arc(((address % columns) + 0.5) * cell + 0.5, (Math.floor(address / columns) + 0.5) * cell + 0.5, radius, 0, 2 * Math.PI);
    for (const { colour, width } of [{ colour: GAP, width: 4 }, { colour: seatColour(seat), width: 1.6 }]) {
      Object.assign(context, { strokeStyle: colour, lineWidth: width * devicePixelRatio });
      context.stroke();
    }
  }
}
