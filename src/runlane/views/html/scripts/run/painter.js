// Draws one frame of the timeline on its canvas.
import { SIGNS } from "../common/marks.js";
import { firstWhere, LANE_GAP, TRACK } from "./bars.js";
import { openSince } from "./clock.js";

/** @typedef {import("./bars.js").Bar} Bar */
/** @typedef {import("./bars.js").Bars} Bars */
/**
 * The spots at the view's edges (from, to) and their pixels (left, right), its size and scroll, and the width of the names.
 * @typedef {Record<"from" | "to" | "left" | "right" | "width" | "height" | "scroll" | "gutter", number>} View
 */

export const AXIS = 24;
const BAR = 17;
const THINNEST = 2;
const TICK_GAP = 96;
const MOST_LINKS = 200;
/** @type {Record<string, number[]>} */
const DASHES = { denied: [2, 2], cancelled: [5, 3], running: [5, 3] };

export class Painter {
  #canvas;
  /** @type {Map<string, string>} */
  #colours = new Map();

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
  }

  forgetColours() {
    this.#colours.clear();
  }

  /**
   * @param {import("./state.js").RunState} state @param {Bars} bars
   * @param {import("./scale.js").Scale} scale @param {View} view
   */
  paint({ run, selected }, bars, scale, view) {
    const canvas = this.#canvas;
    const [width, height] = [view.width, view.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = canvas.getContext("2d");
    if (pen) new Frame(pen, run, view, (name) => this.#style(name)).paint(bars, scale, selected);
  }

  /** @param {string} name */
  #style(name) {
    const value = this.#colours.get(name) ?? getComputedStyle(this.#canvas).getPropertyValue(name);
    this.#colours.set(name, value);
    return value;
  }
}

class Frame {
  /**
   * @param {CanvasRenderingContext2D} pen @param {import("./outline.js").Outline} run
   * @param {View} view @param {(property: string) => string} style
   */
  constructor(pen, run, view, style) {
    this.pen = pen;
    this.run = run;
    this.view = view;
    this.style = style;
    this.family = style("font-family");
    /** Pixels for each unit of the axis. */
    this.scale = (view.right - view.left) / (view.to - view.from);
  }

  /** @param {Bars} bars @param {import("./scale.js").Scale} scale @param {number} selected */
  paint(bars, scale, selected) {
    const { pen, view, run } = this;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.textBaseline = "middle";
    pen.font = `11.5px ${this.family}`;
    this.#box("surface", 0, 0, view.width, view.height);

    const marks = scale.ticks(view.from, view.to, TICK_GAP / this.scale);
    for (const [spot] of marks) this.#box("grid", Math.round(this.#x(spot)), AXIS, 1, view.height);
    for (const fold of scale.foldsBetween(view.from, view.to)) this.#fold(fold);
    const spawned = run.openers.size <= MOST_LINKS + run.data.lanes.length ? run.openers : [];
    for (const step of spawned) this.#link(bars, step);
    const first = firstWhere(bars.tracks, (track) => track.top + TRACK > view.scroll);
    for (const track of bars.tracks.slice(first, first + Math.ceil(view.height / TRACK) + 1)) this.#track(track);
    this.#outline(bars.of(selected));
    this.#lanes(bars.lanes);
    this.#axis(marks);
  }

  /** A band with dotted edges, as time is missing there. @param {import("./scale.js").Fold} fold */
  #fold({ from, to }) {
    const { pen, view } = this;
    const [left, right] = [Math.round(this.#x(from)) + 0.5, Math.round(this.#x(to)) - 0.5];
    this.#box("sunken", left, AXIS, Math.max(1, right - left), view.height);
    if (right - left < 4) return;
    pen.beginPath();
    for (const x of [left, right]) {
      pen.moveTo(x, AXIS);
      pen.lineTo(x, view.height);
    }
    pen.strokeStyle = this.#colour("link");
    pen.setLineDash([2, 3]);
    pen.stroke();
    pen.setLineDash([]);
  }

  /** @param {number} spot */
  #x(spot) {
    // A canvas loses precision on shapes that reach far outside it.
    return Math.max(-50, Math.min(this.view.width + 50, this.view.left + (spot - this.view.from) * this.scale));
  }

  /** @param {number} top */
  #y(top) {
    return AXIS + top - this.view.scroll;
  }

  /** @param {string} name */
  #colour(name) {
    return this.style(`--${name}`);
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  #box(colour, x, y, width, height) {
    this.pen.fillStyle = this.#colour(colour);
    this.pen.fillRect(x, y, width, height);
  }

  /**
   * Call `draw` for the bars in view, leaving out those that lie within pixels already drawn.
   * @template {import("./bars.js").Stretch} T
   * @param {T[]} bars @param {(bar: T, x: number, size: number) => void} draw
   */
  #each(bars, draw) {
    const { from, left, width } = this.view;
    let at = firstWhere(bars, (bar) => bar.end >= from - left / this.scale);
    while (at < bars.length && this.#x(bars[at].start) < width) {
      const bar = bars[at];
      const x = this.#x(bar.start);
      const size = Math.max(THINNEST, this.#x(bar.end) - x);
      draw(bar, x, size);
      const covered = from + (x + size - left) / this.scale;
      at = firstWhere(bars, (next) => next.end > covered, at + 1);
    }
  }

  /** @param {import("./bars.js").Track} track */
  #track(track) {
    const y = this.#y(track.top) + 1;
    /** @param {Bar} bar @param {number} x @param {number} size */
    const draw = (bar, x, size) => this.#bar(bar, x, y, size);
    this.pen.globalAlpha = 0.35;
    this.#each(track.dimmed, draw);
    this.pen.globalAlpha = 1;
    this.#each(track.lit, draw);
    this.#each(track.troubled, draw);
    this.#each(track.critical, (_, x, size) => this.#box("critical", x, y + BAR + 1, size, 2));
  }

  /** @param {Bar} bar @param {number} x @param {number} y @param {number} size */
  #bar(bar, x, y, size) {
    const { pen, run } = this;
    const status = run.word("status", bar.step);
    const tone = status === "ok" ? run.word("role", bar.step) : status;
    const text = status === "ok" ? run.word("name", bar.step) : `${SIGNS[status]} ${run.word("name", bar.step)}`;
    if (size < (status === "ok" ? 5 : 20)) return this.#speck(bar, status, tone, x, y, size);
    pen.beginPath();
    if (status === "interrupted") this.#tornBox(x + 0.5, y + 0.5, size - 1.5, BAR - 1);
    else pen.roundRect(x + 0.5, y + 0.5, size - 1.5, BAR - 1, 3);
    pen.fillStyle = this.#colour(`${tone}-soft`);
    pen.fill();
    pen.strokeStyle = this.#colour(tone);
    pen.setLineDash(DASHES[status] ?? []);
    pen.stroke();
    pen.setLineDash([]);
    const start = Math.max(x, this.view.gutter) + 5;
    const room = x + size - start - 5;
    const used = this.#label(text, status === "ok" ? "text" : tone, start, y, room);
    // The canvas is not painted again as an open step's time goes on.
    const took = openSince(run, bar.step) === null ? run.word("took", bar.step) : "";
    if (room - used > 56) this.#label(took, "muted", start + used + 7, y, room - used - 7);
  }

  /**
   * A moment, or a step too short for a bar. Its name goes beside it if there is room.
   * @param {Bar} bar @param {string} status @param {string} tone @param {number} x @param {number} y @param {number} size
   */
  #speck(bar, status, tone, x, y, size) {
    const { lit, troubled, dimmed } = bar.track;
    const room = Math.min(...[lit, troubled, dimmed].map((bars) => this.#nextStart(bars, bar))) - x;
    const from = firstWhere(troubled, (each) => this.#x(each.start) > x - 14);
    const isSigned = status !== "ok" && troubled[from] === bar && this.#nextStart(troubled, bar) - x > 14;
    if (isSigned) this.#signed(status, x + size / 2, room < 10 ? y - 6 : y);
    else if (bar.start === bar.end && room > 5) this.#diamond(tone, x, y);
    else this.#box(tone, x, y, size, BAR);
    const margin = size + (isSigned ? 10 : 7);
    if (room - margin > 48)
      this.#label(this.run.word("name", bar.step), isSigned ? tone : "muted", x + margin, y, room - margin - 9);
  }

  /** @param {Bar[]} bars @param {Bar} bar */
  #nextStart(bars, { start, end }) {
    const next = bars[firstWhere(bars, (bar) => bar.start > start || (bar.start === start && bar.end > end))];
    return next ? Math.min(this.view.width, this.#x(next.start)) : this.view.width + 6;
  }

  /** @param {string} status @param {number} x @param {number} y */
  #signed(status, x, y) {
    const { pen } = this;
    pen.beginPath();
    pen.arc(x, y + BAR / 2, 6.5, 0, 2 * Math.PI);
    pen.fillStyle = this.#colour(status);
    pen.fill();
    pen.textAlign = "center";
    this.#label(SIGNS[status], "surface", x, y, 20);
    pen.textAlign = "start";
  }

  /** @param {number} x @param {number} y @param {number} width @param {number} height */
  #tornBox(x, y, width, height) {
    this.pen.moveTo(x, y);
    for (let tooth = 0; tooth <= 4; tooth++) this.pen.lineTo(x + width - (tooth % 2) * 5, y + (tooth * height) / 4);
    this.pen.lineTo(x, y + height);
    this.pen.closePath();
  }

  /** @param {string} tone @param {number} x @param {number} y */
  #diamond(tone, x, y) {
    const { pen } = this;
    pen.beginPath();
    for (const [dx, dy] of [
      [0, -5],
      [5, 0],
      [0, 5],
      [-5, 0],
    ])
      pen.lineTo(x + dx, y + BAR / 2 + dy);
    pen.fillStyle = this.#colour(tone);
    pen.fill();
  }

  /**
   * Write as much of `text` as fits, and return the width that it took.
   * @param {string} text @param {string} colour @param {number} x @param {number} y @param {number} room
   */
  #label(text, colour, x, y, room) {
    const { pen } = this;
    if (room < 8) return 0;
    let { width } = pen.measureText(text);
    if (width > room) {
      const kept = Math.floor((text.length * (room - 13)) / width);
      text = kept >= 3 ? `${text.slice(0, kept)}…` : (text.match(/^\W(?= )/)?.[0] ?? "");
      width = room;
    }
    pen.fillStyle = this.#colour(colour);
    pen.fillText(text, x, y + BAR / 2 + 0.5, room);
    return width;
  }

  /** A line from a step to its child in another lane. @param {Bars} bars @param {number} step */
  #link(bars, step) {
    const [parent, child] = [bars.of(this.run.steps.parent[step]), bars.of(step)];
    if (!parent || !child) return;
    const [from, to] = [parent, child].map((bar) => this.#y(bar.track.top) + BAR / 2);
    this.#box("link", Math.round(this.#x(child.start)), from, 1, to - from);
  }

  /** @param {Bar | undefined} bar */
  #outline(bar) {
    if (!bar) return;
    const { pen } = this;
    const [x, margin] = [this.#x(bar.start), bar.start === bar.end ? 8 : 1];
    pen.beginPath();
    pen.roundRect(
      x - margin,
      this.#y(bar.track.top) + 0.5,
      Math.max(1, this.#x(bar.end) - x) + 2 * margin - 1,
      BAR + 1,
      4,
    );
    pen.strokeStyle = this.#colour("accent");
    pen.lineWidth = 2;
    pen.stroke();
    pen.lineWidth = 1;
  }

  /** @param {import("./bars.js").Lane[]} lanes */
  #lanes(lanes) {
    const { gutter, width, height, scroll } = this.view;
    this.#box("surface", 0, 0, gutter, height);
    this.#box("line", gutter - 1, 0, 1, height);
    this.pen.font = `600 12px ${this.family}`;
    for (const lane of lanes.slice(firstWhere(lanes, (each) => each.top + each.height > scroll))) {
      const [top, bottom] = [this.#y(lane.top), this.#y(lane.top + lane.height)];
      if (top > height) break;
      this.#box("line", 0, bottom, width, 1);
      const y = Math.min(Math.max(top, AXIS) + LANE_GAP + 1, bottom - TRACK);
      this.#label(this.#laneName(lane.name, gutter - 16), "text", 10, y, gutter - 16);
    }
  }

  /**
   * As much of a lane's name as fits. Lanes often differ only at their ends, as `team/writer` and `worker-12` do.
   * @param {string} name @param {number} room
   */
  #laneName(name, room) {
    const fits = (/** @type {string} */ text) => this.pen.measureText(text).width <= room;
    const last = name.slice(Math.max(0, name.lastIndexOf("/")));
    if (fits(name)) return name;
    if (last !== name && fits(`…${last}`)) return `…${last}`;
    const letters = [...last.replace("/", "")];
    let [text, kept] = [letters.join(""), Math.min(letters.length, room >> 2)];
    for (; kept > 2 && !fits(text); kept--)
      text = `${letters.slice(0, kept >> 1).join("")}…${letters.slice(-Math.ceil(kept / 2)).join("")}`;
    return text;
  }

  /** @param {[number, string][]} marks */
  #axis(marks) {
    const { width } = this.view;
    this.#box("surface", 0, 0, width, AXIS);
    this.#box("line", 0, AXIS - 1, width, 1);
    this.pen.font = `11px ${this.family}`;
    for (const [spot, text] of marks) {
      const x = Math.round(this.#x(spot));
      this.#box("link", x, AXIS - 14, 1, 13);
      if (x + 5 + this.pen.measureText(text).width < width) this.#label(text, "muted", x + 5, 5, TICK_GAP);
    }
  }
}
