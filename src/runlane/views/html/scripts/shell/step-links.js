// A link that names a step but no run, such as `#step=w1.jsonl:3`, in an offline page of several runs.
import { address, amend } from "./address.js";
import { isServed, load } from "./source.js";

/** If the page holds the step, adds its run to the address. */
export async function addRunOfStep() {
  const asked = address();
  const [, file, line] = /^(.*):(\d+)$/.exec(asked.get("step") ?? "") ?? [];
  if (!file || isServed || asked.has("run") || asked.has("compare")) return;
  /** @type {Record<string, { run: string, lines: number[] | null }[]>} */
  const places = await load("places");
  const holders = Object.hasOwn(places, file) ? places[file] : [];
  const holder = holders.find(({ lines }) => !lines || lines.includes(Number(line)));
  if (holder) amend({ run: holder.run });
}
