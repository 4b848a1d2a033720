// Where data comes from: the page itself, which holds it as compressed JSON, or the server that sent the page.

export const isServed = "served" in document.body.dataset;

let token = new URLSearchParams(location.search).get("token") ?? "";

/** There is no pack of the name that was asked for. */
export class Missing extends Error {}

const embedded = new Map(
  Array.from(document.querySelectorAll("script[data-name]"), (pack) => [pack.getAttribute("data-name"), pack]),
);

/**
 * The pack of a name, read afresh. In a page, a query is part of the name, as in `trends?by=task`.
 * @param {string} name @param {Record<string, string>} [query]
 * @returns {Promise<any>}
 */
export async function load(name, query) {
  if (isServed) return (await ask(`data/${name.split("/").map(encodeURIComponent).join("/")}`, query)).json();
  const asked = Object.entries(query ?? {}).map(([key, value]) => `?${key}=${value}`);
  const pack = embedded.get(name + asked.join(""));
  if (!pack) throw new Missing(name);
  const text = atob(pack.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"))).json();
}

/**
 * The server's answer. A refusal is thrown, with the server's words as its message.
 * @param {string} path @param {Record<string, string>} [query]
 */
export async function ask(path, query) {
  const answer = await fetch(serverUrl(path, query)).catch(() => {
    throw new Error("The server does not answer. Is runlane serve still running?");
  });
  if (!answer.ok) throw new (answer.status === 404 ? Missing : Error)(await answer.text());
  return answer;
}

/**
 * A path on the server, with the token.
 * @param {string} path @param {Record<string, string>} [query]
 */
export function serverUrl(path, query = {}) {
  return `/${path}?${new URLSearchParams({ token, ...query })}`;
}

/**
 * What to tell the reader of a request that failed.
 * @param {unknown} error
 */
export function wordsOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** Go on with the token of a server that was restarted. @param {string} renewed */
export function useToken(renewed) {
  token = renewed;
  showToken();
  addEventListener("popstate", mendAddress);
}

/** Back leads to addresses with an old token. The browser then tells of no change of the hash. */
function mendAddress() {
  if (location.search === `?token=${token}`) return;
  showToken();
  dispatchEvent(new HashChangeEvent("hashchange"));
}

function showToken() {
  history.replaceState(history.state, "", `?token=${token}${location.hash}`);
}
