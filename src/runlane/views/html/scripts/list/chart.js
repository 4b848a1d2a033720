// One figure of a group's runs, oldest first: a bar for each run, and the level before and since each rise.
import { el, fill, shape, withAttributes } from "../common/dom.js";
import { leaveFor } from "../shell/address.js";

/** So that a run that cost next to nothing still has a bar. */
const LEAST_HEIGHT = 0.02;

/** @param {import("./packs.js").Chart} chart @param {import("./packs.js").Group} group */
export function drawChart({ metric, title, top, heights, texts, rises }, { runs, starts }) {
  const count = heights.length;
  const width = count > 80 ? 1 : Math.min(0.8, count / 12);
  const isRisen = (/** @type {number} */ at) =>
    metric === "failure_rate" ? heights[at] === 1 : rises.some((rise) => rise.at <= at && at < rise.to);
  /** @param {boolean} risen */
  const bars = (risen) =>
    heights.map((height, at) => {
      if (height === null || isRisen(at) !== risen) return "";
      return `M${at + (1 - width) / 2} 1v${-Math.max(LEAST_HEIGHT, height)}h${width}V1Z`;
    });
  const pointer = shape("rect", { class: "pointed", x: 0, y: 0, width: 0, height: 1 });
  const label = `${title} in ${count} runs${rises.length ? `, higher since ${starts[rises[0].at]}` : ""}`;
  const plot = shape(
    "svg",
    { viewBox: `0 0 ${count} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    rises.map(({ at, to }) => shape("rect", { class: "since", x: at, y: 0, width: to - at, height: 1 })),
    pointer,
    shape("path", { class: "usual", d: bars(false).join("") }),
    shape("path", { class: "risen", d: bars(true).join("") }),
    rises.map(({ from, at, to, was, now }) => {
      return shape("path", { class: "level", d: `M${from} ${1 - was}H${at}V${1 - now}H${to}` });
    }),
  );

  const scale = top && `top: ${top}`;
  const reading = el("span.muted", scale);
  /** @param {MouseEvent} event */
  const runAt = ({ clientX }) => {
    const box = plot.getBoundingClientRect();
    return Math.max(0, Math.min(count - 1, Math.floor(((clientX - box.left) / box.width) * count)));
  };
  plot.addEventListener("pointermove", (event) => {
    const at = runAt(event);
    withAttributes(pointer, { x: at, width: 1 });
    fill(reading, `${starts[at]} · `, el("strong", texts[at]));
  });
  plot.addEventListener("pointerleave", () => {
    withAttributes(pointer, { width: 0 });
    fill(reading, scale);
  });
  plot.addEventListener("click", (event) => leaveFor({ run: runs[runAt(event)] }));
  const ends = [starts[0], starts[count - 1]];
  const sameDay = ends[0].slice(0, 10) === ends[1].slice(0, 10);
  return el(
    `figure.trend-chart${rises.length ? ".has-rise" : ""}`,
    el("figcaption", el("strong", title), reading),
    plot,
    el(
      "div.trend-ends",
      ends.map((end) => el("span", sameDay ? end : end.slice(0, 10))),
    ),
  );
}
