// The address says what is on screen, so that Back, reload and a link passed on all show the same.

/** @typedef {Record<string, string | number | null | undefined>} Changes A key with no value is removed. */

/** What an address leaves unsaid in a page of one run or one comparison. */
const home = new URLSearchParams(document.body.dataset.home);
/** A notebook's frame has no address of its own, and no history. */
const hasAddress = location.protocol !== "about:";
/** Browsers limit how often an address may change. */
const AMEND_EVERY_MS = 150;

export const hasList = home.size === 0;

const amendments = new EventTarget();
let current = new URLSearchParams(location.hash.slice(1));
/** @type {number | undefined} */
let amending;
let follow = () => {};

/** A copy of the address. */
export function address() {
  const names = current.has("run") || current.has("compare");
  return new URLSearchParams([...(names ? [] : home), ...current]);
}

/**
 * Go to a changed address, which Back returns from. The view is told, by `show`.
 * @param {Changes} changes
 */
export function go(changes) {
  visit(changed(current, changes));
}

/**
 * Go to an address that keeps nothing of the present one.
 * @param {Changes} keys
 */
export function leaveFor(keys) {
  visit(changed(new URLSearchParams(), keys));
}

/**
 * Note what the view already shows. The history gains no entry, and the view is not told.
 * @param {Changes} changes
 */
export function amend(changes) {
  current = changed(current, changes);
  amending ??= setTimeout(writeAmended, AMEND_EVERY_MS);
  amendments.dispatchEvent(new Event("amend"));
}

/** For a view that holds another, which notes what it shows. @param {() => void} listener @param {AbortSignal} signal */
export function onAmend(listener, signal) {
  amendments.addEventListener("amend", listener, { signal });
}

/**
 * The `href` of a link that does what `leaveFor` does.
 * @param {Changes} keys
 */
export function hrefOf(keys) {
  return spelled(changed(new URLSearchParams(), keys));
}

/** @param {() => void} listener Called after `go`, `leaveFor`, Back, Forward or an edit of the address. */
export function followAddress(listener) {
  follow = listener;
  // The browser would scroll before the view that it remembers is there.
  if (hasAddress) history.scrollRestoration = "manual";
  addEventListener("hashchange", () => {
    forgetAmended();
    current = new URLSearchParams(location.hash.slice(1));
    follow();
  });
}

/** @param {URLSearchParams} next */
function visit(next) {
  if (amending) writeAmended();
  if (hasAddress && spelled(next) !== spelled(current)) history.pushState(null, "", spelled(next));
  current = next;
  follow();
}

function writeAmended() {
  forgetAmended();
  if (hasAddress) history.replaceState(history.state, "", spelled(current));
}

function forgetAmended() {
  clearTimeout(amending);
  amending = undefined;
}

/** @param {URLSearchParams} before @param {Changes} changes */
function changed(before, changes) {
  const after = new URLSearchParams(before);
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === undefined || value === "" || value === home.get(key)) after.delete(key);
    else after.set(key, String(value));
  }
  return after;
}

/** @param {URLSearchParams} keys */
function spelled(keys) {
  return `#${String(keys).replace(/%(3A|2F|2C)/g, decodeURIComponent)}`;
}
