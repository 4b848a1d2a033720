// @ts-nocheck
// Draws one frame of the timeline on its canvas.
import { ticks } from "../common/axis.js";
import { SIGNS } from "../common/marks.js";
import { firstWhere, LANE_GAP, TRACK } from "./bars.js";

export const AXIS = 24;
const BAR = 17;
const THINNEST = 2;
const TICK_GAP = 96;
const MOST_LINKS = 200;

export class Painter {
  #colours = new Map();

  constructor(canvas, run) {
    this.canvas = canvas;
    this.run = run;
    this.pen = canvas.getContext("2d");
    this.spawned = [...run.openers].filter((step) => run.steps.parent[step] >= 0);
  }

  forgetColours() {
    this.#colours.clear();
  }

  /** `view` has the times at the edges (from, to), their pixels (left, right), and width, height and scroll. */
  paint(bars, view) {
    const { pen, canvas } = this;
    const [width, height] = [view.width, view.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.view = view;
    this.scale = (view.right - view.left) / (view.to - view.from);
    this.family ??= getComputedStyle(canvas).fontFamily;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.textBaseline = "middle";
    pen.font = `11.5px ${this.family}`;
    this.#box("surface", 0, 0, view.width, view.height);

    const marks = ticks(view.from, view.to, TICK_GAP / this.scale);
    for (const [time] of marks) this.#box("grid", Math.round(this.#x(time)), AXIS, 1, view.height);
    for (const step of this.spawned.length <= MOST_LINKS ? this.spawned : []) this.#link(bars, step);
    const first = firstWhere(bars.tracks, (track) => track.top + TRACK > view.scroll);
    for (const track of bars.tracks.slice(first, first + Math.ceil(view.height / TRACK) + 1)) this.#track(track);
    this.#outline(bars.of(this.run.selected));
    this.#lanes(bars.lanes);
    this.#axis(marks);
  }

  #x(time) {
    // A canvas loses precision on shapes that reach far outside it.
    return Math.max(-50, Math.min(this.view.width + 50, this.view.left + (time - this.view.from) * this.scale));
  }

  #y(top) {
    return AXIS + top - this.view.scroll;
  }

  #colour(name) {
    if (!this.#colours.has(name)) this.#colours.set(name, getComputedStyle(this.canvas).getPropertyValue(`--${name}`));
    return this.#colours.get(name);
  }

  #box(colour, x, y, width, height) {
    this.pen.fillStyle = this.#colour(colour);
    this.pen.fillRect(x, y, width, height);
  }

  /** Call `draw` for the bars in view, leaving out those that lie within pixels already drawn. */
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

  #track(track) {
    const y = this.#y(track.top) + 1;
    const draw = (bar, x, size) => this.#bar(bar, x, y, size);
    this.pen.globalAlpha = 0.25;
    this.#each(track.dimmed, draw);
    this.pen.globalAlpha = 1;
    this.#each(track.lit, draw);
    this.#each(track.troubled, draw);
    this.#each(track.critical, (_, x, size) => this.#box("critical", x, y + BAR + 1, size, 2));
  }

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
    pen.setLineDash({ denied: [2, 2], cancelled: [5, 3], running: [5, 3] }[status] ?? []);
    pen.stroke();
    pen.setLineDash([]);
    const start = Math.max(x, this.view.gutter) + 5;
    const room = x + size - start - 5;
    const used = this.#label(text, status === "ok" ? "text" : tone, start, y, room);
    const took = run.word("took", bar.step);
    if (room - used > 56) this.#label(took, "muted", start + used + 7, y, room - used - 7);
  }

  /** A moment, or a step too short for a bar. Its name goes beside it if there is room. */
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

  #nextStart(bars, { start, end }) {
    const next = bars[firstWhere(bars, (bar) => bar.start > start || (bar.start === start && bar.end > end))];
    return next ? Math.min(this.view.width, this.#x(next.start)) : this.view.width + 6;
  }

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

  #tornBox(x, y, width, height) {
    this.pen.moveTo(x, y);
    for (let tooth = 0; tooth <= 4; tooth++) this.pen.lineTo(x + width - (tooth % 2) * 5, y + (tooth * height) / 4);
    this.pen.lineTo(x, y + height);
    this.pen.closePath();
  }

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

  /** Write as much of `text` as fits, and return the width that it took. */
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

  /** A line from a step to its child in another lane. */
  #link(bars, step) {
    const [parent, child] = [bars.of(this.run.steps.parent[step]), bars.of(step)];
    if (!parent || !child) return;
    const [from, to] = [parent, child].map((bar) => this.#y(bar.track.top) + BAR / 2);
    this.#box("link", Math.round(this.#x(child.start)), from, 1, to - from);
  }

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

  #lanes(lanes) {
    const { gutter, width, height, scroll } = this.view;
    this.#box("surface", 0, 0, gutter, height);
    this.#box("line", gutter - 1, 0, 1, height);
    this.pen.font = `600 12px ${this.family}`;
    for (const lane of lanes.slice(firstWhere(lanes, (each) => each.top + each.height > scroll))) {
      const [top, bottom] = [this.#y(lane.top), this.#y(lane.top + lane.height)];
      if (top > height) break;
      this.#box("line", 0, bottom, width, 1);
      this.#label(lane.name, "text", 12, Math.min(Math.max(top, AXIS) + LANE_GAP + 1, bottom - TRACK), gutter - 20);
    }
  }

  #axis(marks) {
    const { width } = this.view;
    this.#box("surface", 0, 0, width, AXIS);
    this.#box("line", 0, AXIS - 1, width, 1);
    this.pen.font = `11px ${this.family}`;
    for (const [time, text] of marks) {
      const x = Math.round(this.#x(time));
      this.#box("link", x, AXIS - 14, 1, 13);
      if (x + 5 + this.pen.measureText(text).width < width) this.#label(text, "muted", x + 5, 5, TICK_GAP);
    }
  }
}
