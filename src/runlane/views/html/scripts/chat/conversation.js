// A conversation's outline, and its items, which are loaded a chunk at a time.
import { load } from "../shell/source.js";

/**
 * @typedef {{ start: number, end: number, caller: string | null }} Page The main threads, or one subagent's.
 *
 * @typedef {object} Outline
 * @property {string[]} keys Of every item. A key is a step's place, or else it ends in `/1`, `/2` and so on.
 * @property {number} per_chunk
 * @property {Page[]} pages
 * @property {Record<string, string>} holders By a step's place, the item that holds it or is the first under it.
 * @property {{ at: number, kind: string, text: string }[]} contents
 * @property {number[]} troubled
 * @property {string[]} notes
 *
 * @typedef {import("./call.js").Heading | (import("./message.js").Message & { key: string })} Item
 */

export class Conversation {
  /** @type {Map<number, Promise<Map<string, Item>>>} */
  #chunks = new Map();

  /** @param {string} name @param {Outline} outline */
  constructor(name, outline) {
    this.name = name;
    this.outline = outline;
    this.indexes = new Map(outline.keys.map((key, at) => [key, at]));
  }

  /** @param {string} run */
  static async of(run) {
    const name = `run/${run}/chat`;
    return new Conversation(name, await load(name));
  }

  /**
   * The item with a key, or the one for the step at a place. -1 if there is none.
   * @param {string} key
   */
  find(key) {
    return this.indexes.get(key) ?? this.indexes.get(this.outline.holders[key]) ?? -1;
  }

  /** @param {number} at */
  pageOf(at) {
    return this.outline.pages.find((page) => at < page.end) ?? this.outline.pages[0];
  }

  /**
   * One is missing if the run has grown since the outline came. The next refresh brings it.
   * @param {number} start @param {number} end
   */
  items(start, end) {
    const { keys, per_chunk } = this.outline;
    return Promise.all(
      keys.slice(start, end).map(async (key, at) => (await this.#chunk(Math.floor((start + at) / per_chunk))).get(key)),
    );
  }

  /** @param {number} number */
  #chunk(number) {
    let chunk = this.#chunks.get(number);
    if (!chunk) {
      chunk = load(`${this.name}/${number}`).then(
        (/** @type {{ items: Item[] }} */ pack) => new Map(pack.items.map((item) => [item.key, item])),
      );
      this.#chunks.set(number, chunk);
      chunk.catch(() => this.#chunks.delete(number));
    }
    return chunk;
  }
}

/**
 * The address of a place, such as `a.json:1~2`, or of any other key.
 * @param {string} key
 */
export function addressOf(key) {
  const [, step, n] = key.match(/^(.*:\d+)(?:~(\d+))?$/) ?? [];
  return { step, n, message: step ? null : key };
}

/** @param {URLSearchParams} address */
export function keyOf(address) {
  const [step, n] = [address.get("step"), Number(address.get("n") ?? 1)];
  return step ? step + (n > 1 ? `~${n}` : "") : address.get("message");
}
