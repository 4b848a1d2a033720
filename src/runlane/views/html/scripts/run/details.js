// The facts and content of a run's steps, loaded a chunk at a time as they are needed.
import { load } from "../shell/source.js";

/** The section that holds a model call's messages. */
export const MESSAGES = "Messages";
/** More than the rows in view, as under a filter each of those may lie in another chunk. */
const MOST_KEPT = 120;

/** @typedef {"Started" | "Tokens" | "Context" | "Said" | "Id"} Fact */
/** @typedef {{ facts: Partial<Record<Fact, string | null>>, content: Record<string, any> }} StepDetails */

/**
 * The pack `run/ID/steps/N`. Only the server gives `places`.
 * @typedef {object} ChunkPack
 * @property {Partial<Record<Fact, (string | null)[]>>} facts
 * @property {Record<string, any>[]} contents
 * @property {string[]} [places]
 */

export class Details {
  /** @type {Map<number, { loading: Promise<ChunkPack>, pack?: ChunkPack }>} The one that was last used comes last. */
  #chunks = new Map();
  #isBusy = false;
  #run;

  /** @param {import("./outline.js").Outline} run */
  constructor(run) {
    this.#run = run;
  }

  /** A step's details, if they are at hand. @param {number} step */
  peek(step) {
    const pack = this.#chunks.get(this.#numberOf(step))?.pack;
    return pack ? this.within(pack, step) : null;
  }

  /** Null if a live run has moved on, which a refresh then mends. @param {number} step */
  async of(step) {
    return this.within(await this.chunk(step), step);
  }

  /**
   * Load the chunks of the steps in view, and call `onLoad` after each. While one is on its way no more are asked for,
   * so that a long scroll loads only where it ends.
   * @param {number[]} steps @param {() => void} onLoad
   */
  want(steps, onLoad) {
    const lacking = steps.find((step) => !this.#chunks.get(this.#numberOf(step))?.pack);
    if (lacking === undefined || this.#isBusy) return;
    this.#isBusy = true;
    this.chunk(lacking)
      .then(onLoad, () => {}) // a row does without its preview; the pane says what went wrong
      .finally(() => (this.#isBusy = false));
  }

  /** The chunk that holds a step. @param {number} step */
  chunk(step) {
    const number = this.#numberOf(step);
    const chunk = this.#chunks.get(number) ?? this.#load(number);
    this.#chunks.delete(number);
    this.#chunks.set(number, chunk);
    if (this.#chunks.size > MOST_KEPT) this.#chunks.delete([...this.#chunks.keys()][0]);
    return chunk.loading;
  }

  /**
   * @param {ChunkPack} pack @param {number} step
   * @returns {StepDetails | null}
   */
  within({ facts, contents, places }, step) {
    let at = step % this.#run.data.steps_per_chunk;
    const place = places && this.#run.place(step);
    if (places && places[at] !== place) {
      at = places.indexOf(place ?? "");
      if (at < 0 || (place && places.lastIndexOf(place) !== at)) return null;
    }
    const own = Object.entries(facts).map(([name, column]) => [name, column[at]]);
    return { facts: Object.fromEntries(own), content: contents[at] ?? {} };
  }

  /** @param {number} step */
  #numberOf(step) {
    return Math.floor(step / this.#run.data.steps_per_chunk);
  }

  /** @param {number} number */
  #load(number) {
    /** @type {{ loading: Promise<ChunkPack>, pack?: ChunkPack }} */
    const chunk = { loading: load(`run/${this.#run.id}/steps/${number}`) };
    chunk.loading.then(
      (pack) => (chunk.pack = pack),
      () => this.#chunks.delete(number), // to be tried again
    );
    return chunk;
  }
}
