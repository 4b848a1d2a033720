// The server's search through what the runs say. One question is out at a time, and typing does not wait for it.
import { isServed, load, wordsOf } from "../shell/source.js";

/** @typedef {import("./packs.js").Hit} Hit */

const TYPING_PAUSE_MS = 200;
/** Every run holds any single letter. */
const SHORTEST = 2;

export class Searches {
  #wanted = "";
  #answer = { words: "", hits: /** @type {Map<string, Hit>} */ (new Map()), note: "" };
  #isExpired = false;
  #isAsking = false;
  /** @type {number | undefined} */
  #timer;

  /** @param {() => void} onAnswer */
  constructor(onAnswer) {
    this.onAnswer = onAnswer;
  }

  get isBusy() {
    return this.#wanted !== "" && this.#wanted !== this.#answer.words;
  }

  /** What the reader should know of the search, if anything. */
  get state() {
    return this.isBusy ? "searching what the runs say…" : this.#wanted && this.#answer.note;
  }

  /**
   * The runs that say some words, by id, as far as that is known yet.
   * @param {string} words @returns {Map<string, Hit>}
   */
  hits(words) {
    this.#wanted = isServed && words.length >= SHORTEST ? words : "";
    clearTimeout(this.#timer);
    if (this.isBusy || (this.#wanted && this.#isExpired)) this.#timer = setTimeout(() => this.#ask(), TYPING_PAUSE_MS);
    return this.#wanted === this.#answer.words ? this.#answer.hits : new Map();
  }

  /** The runs have changed. The last answer stands until the next has come. */
  expire() {
    this.#isExpired = true;
  }

  close() {
    clearTimeout(this.#timer);
    this.onAnswer = () => {};
  }

  async #ask() {
    if (this.#isAsking) return;
    const words = this.#wanted;
    this.#isAsking = true;
    this.#isExpired = false;
    try {
      /** @type {{ runs: Hit[], note?: string }} */
      const { runs, note } = await load("search", { q: words });
      this.#answer = { words, hits: new Map(runs.map((hit) => [hit.id, hit])), note: note ?? "" };
    } catch (error) {
      this.#answer = { words, hits: new Map(), note: `what the runs say was not searched: ${wordsOf(error)}` };
    }
    this.#isAsking = false;
    this.onAnswer();
  }
}
