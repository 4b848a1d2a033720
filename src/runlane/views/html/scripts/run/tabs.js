// Which of a run's views is on screen: the steps, the conversation beside them, or the charts.
import { openChat } from "../chat/view.js";
import { byId } from "../common/dom.js";
import { go } from "../shell/address.js";

const VIEWS = ["steps", "chat", "charts"];

export class Tabs {
  #state;
  #name = "steps";
  /** @type {import("../shell/router.js").View | undefined} Opened when it is first shown. */
  #chat;
  /** Whether the run has changed while the conversation was out of sight. */
  #isChatBehind = false;

  /** @param {import("./state.js").RunState} state */
  constructor(state) {
    this.#state = state;
    for (const name of VIEWS) {
      // The steps and the conversation each have a search of their own.
      const keys = { view: name === "steps" ? null : name };
      const open = () => go((name === "chat") === this.isChat ? keys : { ...keys, q: null, message: null });
      byId(`show-${name}`).addEventListener("click", open);
    }
  }

  get isChat() {
    return this.#name === "chat";
  }

  /** The change to an address that makes sure that its step can be seen. */
  toSteps() {
    return this.#name === "charts" ? { view: null } : {};
  }

  /** @param {URLSearchParams} address */
  async show(address) {
    const { has_chat } = this.#state.run.data;
    this.#name = VIEWS.find((name) => name === address.get("view") && (name !== "chat" || has_chat)) ?? "steps";
    for (const name of VIEWS) byId(`show-${name}`).ariaPressed = String(name === this.#name);
    byId("show-chat").hidden = !has_chat;
    byId("steps").hidden = this.#name === "charts";
    byId("steps").classList.toggle("with-chat", this.isChat);
    byId("charts").hidden = this.#name !== "charts";
    byId("conversation").hidden = !this.isChat;
    byId("filters").hidden = byId("detail").hidden = this.#name !== "steps";
    if (!this.isChat) return;
    if (this.#isChatBehind) await this.refresh();
    if (this.#chat) await this.#chat.show(address);
    else this.#chat = await openChat(byId("conversation"), address);
  }

  /** Have the conversation go to the step that was chosen beside it. @param {URLSearchParams} address */
  follow(address) {
    if (this.isChat) this.#chat?.show(address);
  }

  async refresh() {
    byId("show-chat").hidden = !this.#state.run.data.has_chat;
    this.#isChatBehind = !this.isChat;
    if (this.isChat) await this.#chat?.refresh();
  }

  close() {
    this.#chat?.close();
  }
}
