// Puts the owner's later messages into a headless turn, between two requests to the model.

import { openSteering } from "../steering.mjs";

export default function (pi) {
  let take;
  pi.on("session_start", () => void (take ??= openSteering()));
  pi.on("turn_end", async ({ message }) => {
    // After anything else Pi may stop, and what is left in the pipe gets a turn of its own.
    if (!["stop", "toolUse"].includes(message.stopReason)) return;
    for (const { id, text } of await take()) {
      const steer = { customType: "pactive-steer", content: text, display: true, details: { id } };
      pi.sendMessage(steer, { deliverAs: "steer" });
    }
  });
}
