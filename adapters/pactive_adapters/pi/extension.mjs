// Pi's extension. It has no rules: it tells the bridge what happens, and injects what comes back.

import { writeSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Bridge, markAsAgent } from "../client.mjs";
import { Display } from "./display.mjs";
import { Session } from "./session.mjs";
import { registerTool } from "./tools.mjs";

const SHORTEST_KEY = 8;
const LIMIT_HEADER = /^(retry-after$|anthropic-ratelimit-unified-|x-codex-(prim|second)ary-)/;
const LOADED = Symbol.for("pactive.pi");

export default function (pi) {
  // An installed copy beside a launched one would register each tool twice, which stops Pi.
  if ((globalThis[LOADED] ??= import.meta.url) !== import.meta.url) return;

  markAsAgent("pi");

  const display = new Display(pi);
  let bridge;
  let session;
  let response;
  let attempts = 0;
  const on = (name, handler) =>
    pi.on(name, (event) => void (session && bridge.guard(() => handler(event))()));

  pi.on("resources_discover", () => ({
    skillPaths: [fileURLToPath(new URL("skills/pactive", import.meta.url))],
  }));

  pi.on("session_start", async (_, ctx) => {
    const id = ctx.sessionManager.getSessionId();
    markAsAgent(id);
    bridge = new Bridge({ name: "pi", notice: (text) => say(ctx, text, "warning") });
    // Pi skips an untrusted project's files in silence. The run's detail is made from this entry.
    if (isHeadlessRun(ctx) && !ctx.isProjectTrusted() && !process.argv.some(declinesTrust)) {
      pi.appendEntry("pactive-untrusted", {});
    }
    const tools = await bridge.start(isHeadlessRun(ctx) ? process.env.PACTIVE_TOOLS : undefined);
    delete process.env.PACTIVE_TOOLS;
    for (const tool of tools) registerTool(pi, bridge, id, tool);
    if (tools.length && (ctx.mode === "tui" || ctx.mode === "rpc")) {
      display.start(ctx);
      session = new Session(pi, ctx, bridge, id, display);
      bridge.open(session);
    }
  });

  pi.on("session_shutdown", async () => {
    session = undefined;
    display.stop();
    await bridge?.stop();
  });

  // A provider's error may quote the key, and a key from Pi's own files is in no variable.
  // It is replaced in the message itself, which is all that a headless run is judged by.
  pi.on("message_end", async ({ message }, ctx) => {
    if (!message.errorMessage || !(session?.inOurTurn || process.env.PACTIVE_RUN_ID)) return;
    const key = await ctx.modelRegistry.getApiKeyForProvider(message.provider);
    if (!(key?.length >= SHORTEST_KEY)) return;
    const name = Object.keys(process.env).find((each) => process.env[each] === key) ?? "key";
    const errorMessage = message.errorMessage.replaceAll(key, `[${name}]`);
    return { message: { ...message, errorMessage } };
  });

  // Pi's messages keep neither the status of a response nor its headers.
  pi.on("turn_start", () => void (response = undefined));
  pi.on("after_provider_response", ({ status, headers: all }, ctx) => {
    const kept = Object.entries(all).filter(([name]) => LIMIT_HEADER.test(name));
    const headers = Object.fromEntries(kept);
    response = { status: status >= 400 ? status : undefined, headers };
    if (isHeadlessRun(ctx) && (response.status || kept.length)) {
      pi.appendEntry("pactive-response", response);
    }
    if (session && kept.length) bridge.send({ type: "headers", session: session.id, headers });
  });

  // Pi retries whatever `Retry-After` says, so the bridge decides whether a turn of ours goes on.
  pi.on("message_end", async ({ message }, ctx) => {
    if (message.role !== "assistant") return;
    const isOurs = session?.inOurTurn || isHeadlessRun(ctx);
    attempts = isOurs && message.stopReason === "error" ? attempts + 1 : 0;
    if (!attempts) return;
    const error = { ...response, message: message.errorMessage };
    const givesUp = await bridge.givesUp(error, attempts);
    session?.requestFailed(error, givesUp);
    if (givesUp) ctx.abort();
  });
  pi.on("agent_settled", () => void (attempts = 0));

  on("input", (event) => session.input(event.source));
  on("user_bash", () => session.shellLine());
  on("ui_prompt_start", () => session.dialog(+1));
  on("ui_prompt_end", () => session.dialog(-1));
  on("agent_start", () => bridge.sense(session));
  on("message_start", () => session.countEntries());
  on("session_compact", () => session.countEntries());
  on("session_compact", () => session.compacted());
  on("session_tree", () => session.compacted());
  on("message_update", (event) => session.countReply(event.message));
  on("message_end", (event) => session.message(event.message));
  on("agent_settled", (event) => session.settled(event.aborted));

  pi.registerCommand("pactive", {
    description: "Reminders and scheduled tasks: list, cancel, snooze, remind and more",
    getArgumentCompletions: async (text) => {
      const { items } = await bridge.request({ type: "complete", session: session?.id, text });
      return items?.length ? items : null;
    },
    handler: async (text, ctx) => {
      // A sub-agent's conversation runs commands too, but is no session.
      const byPerson = session?.takeCommand(text) ?? false;
      const id = ctx.sessionManager.getSessionId();
      const reply = await bridge.request({ type: "command", session: id, text, byPerson });
      if (ctx.mode === "tui") display.reply(`/pactive ${text}`, reply);
      else say(ctx, reply.text, reply.isError ? "error" : "info");
    },
  });
}

function isHeadlessRun(ctx) {
  return ctx.mode === "json" && Boolean(process.env.PACTIVE_RUN_ID);
}

function declinesTrust(argument) {
  return argument === "--no-approve" || argument === "-na";
}

function say(ctx, text, level) {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else writeSync(ctx.mode === "print" && level === "info" ? 1 : 2, `${text}\n`);
}
