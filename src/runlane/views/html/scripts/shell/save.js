// The app's button that saves what is on screen as an offline page.
import { button, el, fill, withAttributes } from "../common/dom.js";
import { address } from "./address.js";
import { ask, wordsOf } from "./source.js";

export function saveButton() {
  const trouble = withAttributes(el("p.panel.save-trouble"), { popover: "", role: "alert" });
  const save = button(
    "tool",
    async () => {
      if (save.ariaBusy) return;
      save.ariaBusy = "true";
      fill(save, "Saving…");
      try {
        await download();
      } catch (error) {
        fill(trouble, el("strong", "The report was not saved"), wordsOf(error));
        if (trouble.isConnected) trouble.showPopover();
      }
      save.ariaBusy = null;
      fill(save, "Save report");
    },
    "Save report",
  );
  return [
    withAttributes(save, { id: "save", title: "Save this as one HTML file that works offline, with secrets masked" }),
    trouble,
  ];
}

async function download() {
  const what = [...address()].filter(([key]) => key === "run" || key === "compare");
  const answer = await ask("report", Object.fromEntries(what));
  const name = /filename="([^"]+)"/.exec(answer.headers.get("Content-Disposition") ?? "")?.[1] ?? "runlane.html";
  const href = URL.createObjectURL(await answer.blob());
  withAttributes(el("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
