// The swimlanes: which stretch of time, and which lanes, are in view.
import { byId, fill, oncePerFrame } from "../common/dom.js";
import { Bars, LANE_GAP, TRACK } from "./bars.js";
import { AXIS, Painter } from "./painter.js";
import { Scale } from "./scale.js";

/** @typedef {import("./bars.js").Bar} Bar */

const SHORTEST_VIEW_MS = 0.05;
const MARGIN = 14;
const SLACK = 6;
/** A bar that is less than this share of the view is zoomed to, until it is the second. */
const TOO_SMALL = 1 / 300;
const ZOOMED = 1 / 30;

/** `from` and `to` are the spots of the axis at the edges of the view. */
export class Timeline {
  from = 0;
  to = 1;
  #state;
  #box = byId("lanes");
  #canvas = byId("canvas", HTMLCanvasElement);
  #painter = new Painter(this.#canvas);
  /** @type {{ scale: Scale, bars: Bars, whole: number, zero: number, longestName: number }} */
  #layout;
  #isFolded = true;
  /** Whether the reader set the zoom. One that the page set follows the chosen step, out as well as in. */
  #isByHand = false;
  #redraw = oncePerFrame(() => this.#draw());

  /** @param {import("./state.js").RunState} state */
  constructor(state) {
    this.#state = state;
    this.#layout = this.#arrange();
    this.showAll();
    state.onFilter.add(() => {
      this.#rearrange();
      this.#scrollToSelected();
    });
    state.onRenew.add(() => this.#rearrange());
    state.onSelect.add((way) => this.#reveal(way !== "pointer" && way !== "key" && way !== "page"));
    new ResizeObserver(this.#redraw).observe(this.#box);
    this.#box.addEventListener("scroll", this.#redraw);
    byId("zoom-in").addEventListener("click", () => this.zoom(2));
    byId("zoom-out").addEventListener("click", () => this.zoom(1 / 2));
    byId("zoom-all").addEventListener("click", () => this.showAll());
    for (const [id, pages] of Object.entries({ "earlier-lanes": -1, "more-lanes": 1 })) {
      byId(id).addEventListener(
        "click",
        () => (this.#box.scrollTop += pages * (this.#box.clientHeight - AXIS - TRACK)),
      );
    }
    byId("fold-idle").addEventListener("click", () => {
      this.#isFolded = !this.#isFolded;
      this.#rearrange();
    });
  }

  recolour() {
    this.#painter.forgetColours();
    this.#redraw();
  }

  showAll() {
    this.#isByHand = false;
    this.#show(0, this.#layout.whole);
  }

  /**
   * Zoom in by a factor, keeping a spot in its place: by default the chosen step's, if that is in view.
   * @param {number} factor
   */
  zoom(factor, around = this.#focus()) {
    const length = Math.max(SHORTEST_VIEW_MS, (this.to - this.from) / factor);
    this.#isByHand = true;
    this.#show(around - ((around - this.from) * length) / (this.to - this.from), length);
  }

  /** @param {number} views */
  pan(views) {
    this.panTo(this.from + views * (this.to - this.from));
  }

  /** @param {number} from */
  panTo(from) {
    this.#show(from, this.to - this.from);
  }

  zoomToSelected() {
    const bar = this.#selectedBar();
    this.#isByHand = true;
    if (bar) this.#centre(bar, (bar.end - bar.start) * 1.25 || (this.to - this.from) / 4);
  }

  perPixel() {
    const { left, right } = this.#view();
    return (this.to - this.from) / (right - left);
  }

  /** @param {MouseEvent} event */
  spotAt(event) {
    return this.from + (event.offsetX - this.#view().left) * this.perPixel();
  }

  /** @param {MouseEvent} event */
  barAt(event) {
    if (event.offsetY < AXIS || event.offsetX < this.#view().gutter) return undefined;
    return this.#layout.bars.at(
      this.spotAt(event),
      event.offsetY - AXIS + this.#box.scrollTop,
      SLACK * this.perPixel(),
    );
  }

  /** @param {MouseEvent} event */
  foldAt(event) {
    const spot = this.spotAt(event);
    return event.offsetX < this.#view().gutter ? undefined : this.#layout.scale.foldsBetween(spot, spot).at(0);
  }

  #selectedBar() {
    return this.#layout.bars.of(this.#state.selected);
  }

  #focus() {
    const bar = this.#selectedBar();
    const middle = bar ? (bar.start + bar.end) / 2 : -1;
    return middle >= this.from && middle <= this.to ? middle : (this.from + this.to) / 2;
  }

  /** @param {Bar} bar @param {number} length */
  #centre(bar, length) {
    this.#show((bar.start + bar.end - length) / 2, length);
  }

  /** @param {number} from @param {number} length */
  #show(from, length) {
    const { whole } = this.#layout;
    const shown = Math.max(SHORTEST_VIEW_MS, Math.min(whole, length));
    this.from = Math.max(0, Math.min(whole - shown, from));
    this.to = this.from + shown;
    this.#redraw();
  }

  #arrange() {
    const { idle, span_ms, start_ms, lanes, steps } = this.#state.run.data;
    const scale = new Scale(idle, this.#isFolded);
    const bars = new Bars(this.#state, scale);
    byId("lanes-extent").style.height = `${AXIS + bars.height}px`;
    byId("timeline").hidden = steps.start.every((start) => start === null);
    const toggle = fill(byId("fold-idle"), `Fold ${idle.label}`);
    toggle.hidden = !idle.stretches.length;
    toggle.ariaPressed = String(this.#isFolded);
    const longestName = Math.max(0, ...lanes.slice(0, 1000).map((lane) => lane.length));
    return { scale, bars, whole: Math.max(scale.spot(span_ms), 1), zero: start_ms, longestName };
  }

  /** The same times and the same lane stay in view. A view of the whole run grows with it. */
  #rearrange() {
    const old = this.#layout;
    const lane = old.bars.lanes.findLast((each) => each.top <= this.#box.scrollTop);
    const below = this.#box.scrollTop - (lane?.top ?? 0);
    this.#layout = this.#arrange();
    const { scale, bars, whole, zero } = this.#layout;
    const [from, to] = [this.from, this.to].map((spot) => scale.spot(old.scale.time(spot) + (old.zero - zero)));
    if (this.to - this.from >= old.whole) this.#show(0, whole);
    else this.#show(from, to - from);
    const same = bars.lanes.find((each) => each.name === lane?.name);
    if (same && same.top !== lane?.top) this.#box.scrollTop = same.top + below;
  }

  /** @param {boolean} mayZoom */
  #reveal(mayZoom) {
    const bar = this.#selectedBar();
    this.#redraw();
    if (!bar) return;
    const { whole } = this.#layout;
    const [took, length] = [bar.end - bar.start, this.to - this.from];
    const [isTooSmall, isTooLarge] = [took > 0 && took < length * TOO_SMALL, took > length];
    if (this.#isByHand ? mayZoom && (isTooSmall || isTooLarge) : mayZoom || isTooLarge) {
      this.#isByHand = false;
      this.#centre(bar, took > 0 && took < whole * TOO_SMALL ? took / ZOOMED : whole);
    } else if (bar.end < this.from || bar.start > this.to) this.#centre(bar, length);
    this.#scrollToSelected();
  }

  #scrollToSelected() {
    const top = this.#selectedBar()?.track.top;
    const room = this.#box.clientHeight - AXIS;
    if (top !== undefined && (top < this.#box.scrollTop || top + TRACK > this.#box.scrollTop + room))
      this.#box.scrollTop = top - room / 2;
  }

  /** @returns {import("./painter.js").View} */
  #view() {
    const { clientWidth: width, clientHeight: height, scrollTop: scroll } = this.#box;
    const gutter = Math.round(Math.min(Math.max(width / 4, 104), 240, 28 + 7.5 * this.#layout.longestName));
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
    const { scale, bars } = this.#layout;
    const [from, to] = [this.from, this.to].map((spot) => scale.time(spot).toFixed(1));
    Object.assign(this.#canvas.style, { width: `${view.width}px`, height: `${view.height}px` });
    this.#canvas.ariaLabel = `Timeline from ${from} to ${to} ms. The tree lists the same steps.`;
    this.#painter.paint(this.#state, bars, scale, view);
    const bottom = view.scroll + view.height - AXIS;
    this.#countHidden("earlier-lanes", "↑", (top) => top + TRACK / 2 < view.scroll);
    this.#countHidden("more-lanes", "↓", (top) => top + TRACK / 2 > bottom);
  }

  /**
   * Say how many lanes lie out of sight in one direction or, if none does as a whole, how many rows.
   * @param {string} id @param {string} arrow @param {(top: number) => boolean} isHidden Of the row at a height.
   */
  #countHidden(id, arrow, isHidden) {
    const { lanes, tracks } = this.#layout.bars;
    const whole = lanes.filter(
      ({ top, height }) => isHidden(top + LANE_GAP) && isHidden(top + height - LANE_GAP - TRACK),
    );
    const count = whole.length || tracks.filter((track) => isHidden(track.top)).length;
    const noun = `${whole.length ? "lane" : "row"}${count === 1 ? "" : "s"}`;
    fill(byId(id), `${count.toLocaleString("en")} more ${noun} ${arrow}`).hidden = !count;
  }
}
