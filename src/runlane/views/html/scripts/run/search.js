// Finds the steps that hold some words. The app asks the server, whose search.py must agree with what is done here.
import { flatText } from "../common/values.js";
import { isServed, load } from "../shell/source.js";
import { MESSAGES } from "./details.js";

/** @typedef {import("./outline.js").Outline} Outline */
/** @typedef {{ steps: number[], places: string[], count: number }} SearchPack */

/** The keys of a model call's messages that hold something logged, and those that lead to such keys. */
const LOGGED = ["text", "thinking", "attachments", "name", "arguments", "path", "settings", "value"];
const HOLDERS = ["given", "reply", "calls", "results", "edits", "tools"];
/** A key that is a number comes with a space before it, which keeps it in its order. */
const SPACED_KEY = /" (?= *[0-9]+":)/g;
const PLACE = /:[0-9]+$/;
/** @type {import("./outline.js").WordColumn[]} */
const LABELS = ["name", "kind", "model", "status"];

export class Search {
  /** @type {{ plain: string[], quoted: string[] }} Each step's text so far. A word with a quote needs its JSON too. */
  #texts = { plain: [], quoted: [] };

  /**
   * A flag for each step. It gives up, with null, once `isWanted` turns false.
   * @param {Outline} run @param {string[]} terms @param {() => boolean} isWanted
   */
  async flags(run, terms, isWanted) {
    if (isServed) return fromServer(run, await load(`run/${run.id}/search`, { q: terms.join(" ") }));
    const withJson = terms.some((term) => term.includes('"'));
    const texts = withJson ? this.#texts.quoted : this.#texts.plain;
    while (texts.length < run.count) {
      const first = texts.length;
      const pack = await run.details.chunk(first);
      const end = Math.min(run.count, first + run.data.steps_per_chunk);
      for (let step = texts.length; step < end; step++) texts.push(textOf(run, step, pack, withJson));
      if (!isWanted()) return null;
    }
    const tests = terms.map((term) => {
      const isPlace = PLACE.test(term);
      return (/** @type {number} */ step) =>
        texts[step].includes(term) || (isPlace && run.isWhole(step) && run.place(step).toLowerCase().endsWith(term));
    });
    return new Uint8Array(run.count).map((_, step) => Number(tests.every((test) => test(step))));
  }
}

/** @param {Outline} run @param {number} step @param {import("./details.js").ChunkPack} pack @param {boolean} withJson */
function textOf(run, step, pack, withJson) {
  if (!run.isWhole(step)) return run.steps.line[step] ? "" : run.word("name", step).toLowerCase();
  const details = run.details.within(pack, step);
  const sections = Object.entries(details?.content ?? {});
  const values = [
    details?.facts.Id ?? "",
    ...sections.map(([title, value]) => (title === MESSAGES ? saidIn(value) : value)),
  ];
  const labels = [...LABELS.map((column) => run.word(column, step)), run.laneName(step)];
  return `${labels.join("\n")}\n${flatText(values)}${withJson ? JSON.stringify(values).replace(SPACED_KEY, '"') : ""}`.toLowerCase();
}

/**
 * What was logged, among the parts of a model call's messages.
 * @param {Record<string, any>} part
 * @returns {unknown[]}
 */
function saidIn(part) {
  return Object.entries(part).flatMap(([key, member]) => {
    if (key === "lines") return member.map((/** @type {string[]} */ line) => line.slice(1).join(""));
    if (LOGGED.includes(key)) return [member];
    return HOLDERS.includes(key) ? [member].flat().flatMap(saidIn) : [];
  });
}

/** @param {Outline} run @param {SearchPack} found */
function fromServer(run, found) {
  const flags = new Uint8Array(run.count);
  if (found.count === run.count) {
    for (const step of found.steps) flags[step] = 1;
    return flags;
  }
  // The run has grown since its outline was loaded, so its steps have other numbers.
  const places = new Set(found.places);
  return flags.map((_, step) => Number(run.isWhole(step) && places.has(run.place(step))));
}
