// Keeps the open view up to date with the server's logs, and says when that is not so.
import { el } from "../common/dom.js";
import { refreshView } from "./router.js";
import { serverUrl, useToken, wordsOf } from "./source.js";

const RETRY_MS = 1000;
const HMAC = { name: "HMAC", hash: "SHA-256" };
const GONE = "The server is gone. This page goes on by itself once runlane serve is back.";
const ANOTHER = "Another runlane serve has this port now. Open the address that it printed.";

const banner = el("p.live-trouble");
/** @type {EventSource | undefined} */
let stream;
let retry = 0;
/** Gives the token of the same command once it is restarted. It is never sent, nor stored. */
let seed = "";
let isRefreshing = false;
/** The runs that changed since the last refresh began, or "all". @type {Set<string> | "all" | undefined} */
let waiting;

export function goLive() {
  banner.role = "status";
  document.body.append(banner);
  document.addEventListener("visibilitychange", listen);
  listen();
}

/** A browser has six connections for each server, so a tab that is out of sight gives up its own. */
function listen() {
  stream?.close();
  clearTimeout(retry);
  if (document.hidden) return;
  const opened = new EventSource(serverUrl("events"));
  stream = opened;
  opened.addEventListener("open", () => {
    banner.textContent = "";
    refresh(null);
  });
  opened.addEventListener("seed", (event) => {
    seed = event.data;
  });
  opened.addEventListener("message", (event) => refresh(JSON.parse(event.data).runs));
  opened.addEventListener("error", async () => {
    // The browser ends a stream for good only if the server refused it.
    const isRefused = opened.readyState === EventSource.CLOSED;
    opened.close();
    const isRenewed = isRefused && (await renewToken().catch(() => false));
    if (stream !== opened) return;
    if (!isRenewed) banner.textContent = isRefused ? ANOTHER : GONE;
    retry = setTimeout(listen, isRenewed ? 0 : RETRY_MS);
  });
}

/** Work out a restarted server's token from its salt, as serve/guard.py does. Gives whether that server takes it. */
async function renewToken() {
  const salt = (await fetch("/", { method: "HEAD" })).headers.get("Runlane-Salt");
  if (!salt || !seed) return false;
  const bytes = new TextEncoder();
  const key = await crypto.subtle.importKey("raw", bytes.encode(seed), HMAC, false, ["sign"]);
  const signed = new Uint8Array(await crypto.subtle.sign(HMAC, key, bytes.encode(salt)), 0, 16);
  const token = Array.from(signed, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const { ok } = await fetch(serverUrl("", { token }), { method: "HEAD" });
  if (ok) useToken(token);
  return ok;
}

/** @param {string[] | null} runs The ids of those that changed, or null if any may have. */
async function refresh(runs) {
  waiting = runs && waiting !== "all" ? new Set([...(waiting ?? []), ...runs]) : "all";
  if (isRefreshing) return;
  isRefreshing = true;
  while (waiting) {
    const changed = waiting === "all" ? undefined : [...waiting];
    const began = performance.now();
    waiting = undefined;
    const trouble = await refreshView(changed).then(() => "", outOfDate);
    if (stream?.readyState === EventSource.OPEN) banner.textContent = trouble;
    // A large run that grows all the time is not to be read at full load.
    const took = performance.now() - began;
    if (took > RETRY_MS) await new Promise((resume) => setTimeout(resume, took));
  }
  isRefreshing = false;
}

/** @param {unknown} error */
function outOfDate(error) {
  return `This page may be out of date: ${wordsOf(error)}`;
}
