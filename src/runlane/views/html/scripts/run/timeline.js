// @ts-nocheck
// The swimlanes: which stretch of time is in view, and what the pointer does there.

import { byId, el, fill, oncePerFrame } from "../common/dom.js";
import { badge } from "../common/marks.js";
import { Bars, TRACK } from "./bars.js";
import { AXIS, Painter } from "./painter.js";

const SHORTEST_VIEW_MS = 0.05;
const MARGIN = 14;
const SLACK = 6;

export class Timeline {
  #box = byId("lanes");
  #canvas = byId("canvas");
  #tooltip = byId("tooltip");
  #drag = null;
  #redraw = oncePerFrame(() => this.#draw());

  constructor(run) {
    this.run = run;
    this.whole = Math.max(run.data.span_ms, 1);
    this.painter = new Painter(this.#canvas, run);
    this.longestName = Math.max(0, ...run.data.lanes.slice(0, 1000).map((lane) => lane.name.length));
    this.#arrange();
    byId("timeline").hidden = !this.bars.tracks.length;
    this.showAll();
    run.addEventListener("filter", () => this.#arrange());
    run.addEventListener("select", ({ detail }) => this.#reveal(detail.zoom));
    this.#listen();
  }

  recolour() {
    this.painter.forgetColours();
    this.#redraw();
  }

  showAll() {
    this.#show(0, this.whole);
  }

  /** Zoom in by a factor, keeping a time in its place: by default the chosen step's, if that is in view. */
  zoom(factor, around = this.#focus()) {
    const length = Math.max(SHORTEST_VIEW_MS, (this.to - this.from) / factor);
    this.#show(around - ((around - this.from) * length) / (this.to - this.from), length);
  }

  pan(views) {
    this.#show(this.from + views * (this.to - this.from), this.to - this.from);
  }

  zoomToSelected() {
    const bar = this.bars.of(this.run.selected);
    if (bar) this.#centre(bar, (bar.end - bar.start) * 1.25 || (this.to - this.from) / 4);
  }

  #focus() {
    const bar = this.bars.of(this.run.selected);
    const middle = bar && (bar.start + bar.end) / 2;
    return middle >= this.from && middle <= this.to ? middle : (this.from + this.to) / 2;
  }

  #centre(bar, length) {
    this.#show((bar.start + bar.end - length) / 2, length);
  }

  #show(from, length) {
    length = Math.max(SHORTEST_VIEW_MS, Math.min(this.whole, length));
    this.from = Math.max(0, Math.min(this.whole - length, from));
    this.to = this.from + length;
    this.#redraw();
  }

  #arrange() {
    this.bars = new Bars(this.run);
    byId("lanes-extent").style.height = `${AXIS + this.bars.height}px`;
    this.#redraw();
  }

  #reveal(mayZoom) {
    const bar = this.bars.of(this.run.selected);
    this.#redraw();
    if (!bar) return;
    const [took, length] = [bar.end - bar.start, this.to - this.from];
    if (mayZoom && took && took < length / 300) this.#centre(bar, took * 30);
    else if (bar.end < this.from || bar.start > this.to) this.#centre(bar, length);
    const room = this.#box.clientHeight - AXIS;
    const { top } = bar.track;
    if (top < this.#box.scrollTop || top + TRACK > this.#box.scrollTop + room) this.#box.scrollTop = top - room / 2;
  }

  #view() {
    const { clientWidth: width, clientHeight: height, scrollTop: scroll } = this.#box;
    const gutter = Math.round(Math.min(width / 4, 200, 28 + 7.5 * this.longestName));
    return {
      from: this.from,
      to: this.to,
      width,
      height,
      scroll,
      gutter,
      left: gutter + MARGIN,
      right: width - MARGIN,
    };
  }

  #draw() {
    const view = this.#view();
    if (!view.width) return;
    Object.assign(this.#canvas.style, { width: `${view.width}px`, height: `${view.height}px` });
    this.#canvas.ariaLabel = `Timeline from ${this.from.toFixed(1)} to ${this.to.toFixed(1)} ms. The tree lists the same steps.`;
    this.painter.paint(this.bars, view);
  }

  #perPixel() {
    const { left, right } = this.#view();
    return (this.to - this.from) / (right - left);
  }

  #timeAt(event) {
    return this.from + (event.offsetX - this.#view().left) * this.#perPixel();
  }

  #barAt(event) {
    if (event.offsetY < AXIS || event.offsetX < this.#view().gutter) return null;
    return this.bars.at(this.#timeAt(event), event.offsetY - AXIS + this.#box.scrollTop, SLACK * this.#perPixel());
  }

  #listen() {
    const on = (type, listener) => this.#canvas.addEventListener(type, listener, { passive: false });
    new ResizeObserver(this.#redraw).observe(this.#box);
    this.#box.addEventListener("scroll", this.#redraw);
    byId("zoom-in").addEventListener("click", () => this.zoom(2));
    byId("zoom-out").addEventListener("click", () => this.zoom(1 / 2));
    byId("zoom-all").addEventListener("click", () => this.showAll());
    on("wheel", (event) => this.#wheel(event));
    on("pointerdown", (event) => {
      this.#drag = { x: event.clientX, y: event.clientY, from: this.from, scroll: this.#box.scrollTop, moved: false };
      this.#canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => (this.#drag ? this.#dragTo(event) : this.#hover(event)));
    on("pointerup", (event) => {
      const bar = this.#drag && !this.#drag.moved && this.#barAt(event);
      if (bar) this.run.select(bar.step);
    });
    on("lostpointercapture", () => (this.#drag = null));
    on("pointerleave", () => (this.#tooltip.hidden = true));
    on("dblclick", (event) => (this.#barAt(event) ? this.zoomToSelected() : this.zoom(2, this.#timeAt(event))));
  }

  #wheel(event) {
    this.#tooltip.hidden = true;
    const sideways = event.shiftKey
      ? event.deltaX || event.deltaY
      : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    // A pinch on a touchpad arrives as Ctrl and the wheel, in smaller steps.
    if (event.ctrlKey || event.metaKey)
      this.zoom(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 100), this.#timeAt(event));
    else if (sideways) this.#show(this.from + sideways * this.#perPixel(), this.to - this.from);
    else return;
    event.preventDefault();
  }

  #dragTo(event) {
    const drag = this.#drag;
    const [across, down] = [event.clientX - drag.x, event.clientY - drag.y];
    drag.moved ||= Math.hypot(across, down) > 4;
    if (!drag.moved) return;
    this.#tooltip.hidden = true;
    this.#box.scrollTop = drag.scroll - down;
    this.#show(drag.from - across * this.#perPixel(), this.to - this.from);
  }

  #hover(event) {
    const bar = this.#barAt(event);
    this.#canvas.classList.toggle("over-bar", Boolean(bar));
    this.#tooltip.hidden = !bar;
    if (!bar) return;
    const word = (column) => this.run.word(column, bar.step);
    const figures = [word("took"), word("total") || word("cost")].filter(Boolean).join(" · ");
    fill(
      this.#tooltip,
      el("strong", word("name")),
      word("status") !== "ok" && badge(word("status")),
      figures && el("span.muted", figures),
    );
    const left = Math.min(event.clientX + 12, innerWidth - this.#tooltip.offsetWidth - 8);
    this.#tooltip.style.translate = `${left}px ${event.clientY + 16}px`;
  }
}
