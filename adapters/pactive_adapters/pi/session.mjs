// One live conversation in Pi: senses whether it is free, injects prompts and reports their turns.

import { textOf } from "../client.mjs";

const TYPING_MS = 2000;
const STOPS = { stop: "completed", length: "cut-off", aborted: "aborted" };

export class Session {
  #dialogs = 0;
  #pi;
  #ctx;
  #bridge;
  #draft = "";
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

  constructor(pi, ctx, bridge, id, display) {
    [this.#pi, this.#ctx, this.#bridge, this.id, this.cwd] = [pi, ctx, bridge, id, ctx.cwd];
    this.display = display;
    if (ctx.mode === "tui") ctx.ui.onTerminalInput(bridge.guard(() => this.#keyPressed()));
  }

  get inOurTurn() {
    return this.#ours !== undefined;
  }

  sense() {
    const ctx = this.#ctx;
    // Pi's own pickers fire no event, but its screen knows what has the focus.
    const focused = this.display.screen?.getFocusedComponent?.();
    const picking = Boolean(focused && !focused.getText);
    const typing = performance.now() - this.#typedAt < TYPING_MS;
    const drafting = ctx.mode === "tui" && ctx.ui.getEditorText().trim() !== "";
    const asking = picking || this.#dialogs > 0;
    return {
      busy: !ctx.isIdle() || this.#shellLineRuns(),
      inputPending: typing || drafting || asking || ctx.hasPendingMessages(),
    };
  }

  inject({ run, text, summary, mayBeSilent }) {
    const details = { id: run, summary, mayBeSilent };
    const message = { customType: "pactive", content: text, display: true, details };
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

  /**
   * Notes that `/pactive TEXT` has left the editor, and returns whether it was there at all:
   * another extension can submit a model's text as a command. RPC has no editor, so there a
   * command counts as typed unless a turn is running.
   */
  takeCommand(text) {
    const squeezed = (line) => line.replaceAll(/\s/g, "");
    const wasTyped = squeezed(this.#draft) === squeezed(`/pactive ${text}`);
    [this.#draft, this.#typedAt] = ["", -Infinity];
    this.#bridge.guard(() => this.#bridge.sense(this))();
    return wasTyped || (this.#ctx.mode === "rpc" && this.#ctx.isIdle());
  }

  compacted() {
    this.#send("compacted");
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

  /** Pi tells of a key before the editor gets it, so at an Enter the draft is what is submitted. */
  #keyPressed() {
    this.#draft = this.#ctx.ui.getEditorText();
    this.#typed();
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
