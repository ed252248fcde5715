// Pi's extension. It has no rules: it tells the bridge what happens, and injects what comes back.

import { writeSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Bridge, textOf } from "../client.mjs";

const SHORTEST_KEY = 8;
const TYPING_MS = 2000;
const STOPS = { stop: "completed", length: "cut-off", aborted: "aborted" };
const LIMIT_HEADER = /^(retry-after$|anthropic-ratelimit-unified-|x-codex-(prim|second)ary-)/;
const LOADED = Symbol.for("pactive.pi");

export default function (pi) {
  // An installed copy beside a launched one would register each tool twice, which stops Pi.
  if ((globalThis[LOADED] ??= import.meta.url) !== import.meta.url) return;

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
    process.env.PACTIVE_SESSION_ID = id;
    bridge = new Bridge({ name: "pi", notice: (text) => say(ctx, text, "warning") });
    // Pi skips an untrusted project's files in silence. The run's detail is made from this entry.
    if (isHeadlessRun(ctx) && !ctx.isProjectTrusted() && !process.argv.some(declinesTrust)) {
      pi.appendEntry("pactive-untrusted", {});
    }
    const tools = await bridge.start(isHeadlessRun(ctx) ? process.env.PACTIVE_TOOLS : undefined);
    delete process.env.PACTIVE_TOOLS;
    for (const tool of tools) register(pi, bridge, id, tool);
    if (tools.length && (ctx.mode === "tui" || ctx.mode === "rpc")) {
      session = new Session(pi, ctx, bridge, id);
      bridge.open(session);
    }
  });

  pi.on("session_shutdown", async () => {
    session = undefined;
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
  on("message_update", (event) => session.countReply(event.message));
  on("message_end", (event) => session.message(event.message));
  on("agent_settled", (event) => session.settled(event.aborted));

  pi.registerCommand("pactive", {
    description: "pactive: status | tasks",
    handler: async (text, ctx) => {
      // The keys that typed this command are not pending input.
      if (session) bridge.guard(() => session.commandTyped())();
      const id = ctx.sessionManager.getSessionId();
      const reply = await bridge.request({ type: "command", session: id, text });
      say(ctx, reply.text, reply.isError ? "error" : "info");
    },
  });
}

function isHeadlessRun(ctx) {
  return ctx.mode === "json" && Boolean(process.env.PACTIVE_RUN_ID);
}

function declinesTrust(argument) {
  return argument === "--no-approve" || argument === "-na";
}

function register(pi, bridge, session, { name, description, parameters }) {
  const execute = async (_, args) => {
    const reply = await bridge.request({ type: "tool", session, name, arguments: args });
    if (reply.isError) throw new Error(reply.text);
    return { content: [{ type: "text", text: reply.text }], details: {} };
  };
  pi.registerTool({ name, label: name, description, parameters, execute });
}

function say(ctx, text, level) {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else writeSync(ctx.mode === "print" && level === "info" ? 1 : 2, `${text}\n`);
}

class Session {
  #dialogs = 0;
  #pi;
  #ctx;
  #bridge;
  #screen;
  #typedAt = -Infinity;
  #shellLineAt;
  #byPerson = [];
  #ours;
  #unwanted;
  #last;
  #hasWorked = false;
  #failure;
  #entriesCounted = 0;
  #replyCounted = usageOf();

  constructor(pi, ctx, bridge, id) {
    [this.#pi, this.#ctx, this.#bridge, this.id, this.cwd] = [pi, ctx, bridge, id, ctx.cwd];
    if (ctx.mode !== "tui") return;
    ctx.ui.onTerminalInput(bridge.guard(() => this.#typed()));
    // Pi's own pickers fire no event. A widget is given the screen, which knows what has the focus.
    ctx.ui.setWidget("pactive", (screen) => {
      this.#screen = screen;
      return { render: () => [], invalidate() {} };
    });
    ctx.ui.setWidget("pactive", undefined);
  }

  get inOurTurn() {
    return this.#ours !== undefined;
  }

  sense() {
    const ctx = this.#ctx;
    const focused = this.#screen?.getFocusedComponent?.();
    const picking = Boolean(focused && !focused.getText);
    const typing = performance.now() - this.#typedAt < TYPING_MS;
    const drafting = ctx.mode === "tui" && ctx.ui.getEditorText().trim() !== "";
    const asking = picking || this.#dialogs > 0;
    return {
      busy: !ctx.isIdle() || this.#shellLineRuns(),
      inputPending: typing || drafting || asking || ctx.hasPendingMessages(),
    };
  }

  inject(run, text) {
    const message = { customType: "pactive", content: text, display: true, details: { id: run } };
    this.#pi.sendMessage(message, { triggerTurn: true, deliverAs: "followUp" });
  }

  /** A stop can come between the injection and the start of its turn. */
  abort(run) {
    this.#unwanted = run;
    if (this.#ours === run) this.#ctx.abort();
  }

  /** Pi is still idle between an input and the start of its run. */
  input(source) {
    this.#byPerson.push(source !== "extension");
    this.#shellLineAt = undefined;
    this.#typed();
  }

  commandTyped() {
    this.#typedAt = -Infinity;
    this.#bridge.sense(this);
  }

  dialog(change) {
    this.#dialogs = Math.max(0, this.#dialogs + change);
    this.#bridge.sense(this);
  }

  /** A line that fails to start leaves no result, so the person's next prompt ends the wait too. */
  shellLine() {
    this.#shellLineAt = this.#ctx.sessionManager.getEntries().length;
    this.#bridge.sense(this);
  }

  message(message) {
    this.countEntries();
    if (message.role === "custom" && message.customType === "pactive") {
      [this.#ours, this.#hasWorked] = [message.details.id, false];
      this.#entriesCounted = this.#ctx.sessionManager.getEntries().length;
      this.#send("delivered", { run: this.#ours });
      if (this.#ours === this.#unwanted) this.#ctx.abort();
    } else if (message.role === "user") {
      this.#ours = undefined;
      this.#send("prompted", { byPerson: this.#byPerson.shift() ?? true });
    } else if (message.role === "assistant") {
      this.#last = message;
      this.#hasWorked ||= message.content.length > 0;
      this.countReply(message);
      this.#replyCounted = usageOf();
      if (this.#ours) this.#send("replied", { text: textOf(message.content) });
    } else if (message.role === "toolResult" && message.usage && this.#ours) {
      this.#send("used", { usage: usageOf(message.usage) });
    }
  }

  /** A reply is counted as it grows, since a turn that is stopped has paid for its input. */
  countReply(message) {
    const [before, now] = [this.#replyCounted, usageOf(message.usage)];
    const more = Object.keys(now).map((key) => [key, Math.max(0, now[key] - before[key])]);
    if (!this.#ours || !more.some(([, amount]) => amount > 0)) return;
    for (const [key, amount] of more) before[key] += amount;
    this.#send("used", { usage: Object.fromEntries(more) });
  }

  /** What compaction and other extensions use is in no message, but in the session's entries. */
  countEntries() {
    if (!this.#ours) return;
    const entries = this.#ctx.sessionManager.getEntries();
    for (const { usage } of entries.slice(this.#entriesCounted)) {
      if (usage) this.#send("used", { usage: usageOf(usage) });
    }
    this.#entriesCounted = entries.length;
  }

  requestFailed(error, gaveUp) {
    this.#failure = { error, gaveUp };
  }

  settled(aborted) {
    this.countEntries();
    if (this.#ours && this.#last?.stopReason === "error" && this.#failure) {
      const { error, gaveUp } = this.#failure;
      if (gaveUp || !aborted) this.#send("failed", { error, hasWorked: this.#hasWorked });
    }
    const stop = aborted ? "aborted" : (STOPS[this.#last?.stopReason] ?? "error");
    const detail = this.#ours && this.#last?.errorMessage;
    this.#send("settled", { stop, detail: detail || undefined });
    this.#ours = this.#last = this.#failure = undefined;
    this.#byPerson = [];
    this.#bridge.sense(this);
  }

  #typed() {
    this.#typedAt = performance.now();
    this.#bridge.sense(this);
  }

  /** A `!` line has no event for its end, but its result is then added to the session. */
  #shellLineRuns() {
    if (this.#shellLineAt === undefined) return false;
    const since = this.#ctx.sessionManager.getEntries().slice(this.#shellLineAt);
    const ended = since.some((entry) => entry.message?.role === "bashExecution");
    if (ended) this.#shellLineAt = undefined;
    return !ended;
  }

  #send(type, fields) {
    this.#bridge.send({ type, session: this.id, ...fields });
  }
}

function usageOf({ input = 0, cacheRead = 0, cacheWrite = 0, output = 0, cost } = {}) {
  const inputTokens = input + cacheRead + cacheWrite;
  return { inputTokens, outputTokens: output, cost: cost?.total ?? 0 };
}
