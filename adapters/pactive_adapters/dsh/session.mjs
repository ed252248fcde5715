// One live conversation in DSH: senses when it is free, injects prompts and reports their turns.

import { textOf } from "../client.mjs";

const STOPS = { completed: "completed", aborted: "aborted", "max-tokens": "cut-off" };
const BACKGROUND_REPORTS = ["subagent-settled", "tool-jobs"];

/** Only code in a browser can draw on DSH's page, so these go to the terminal that DSH runs in. */
const TERMINAL = {
  notice: ({ text }) => process.stderr.write(`${text}\n`),
  bell: ({ text }) => process.stderr.isTTY && process.stderr.write(`\x07[pactive] ${text}\n`),
};

export function runningJobs(ctx, sessionId) {
  return (ctx.get("jobs")?.list(sessionId) ?? []).filter((job) => job.status === "running");
}

/** A sub-agent works for the session that started it. */
export function rootOf(ctx, agent) {
  const { origin, parentSession } = agent.session.header;
  const parent = origin === "subagent" && ctx.agents.get(parentSession);
  return parent ? rootOf(ctx, parent) : agent;
}

export class Session {
  /** The ids of those that have yet to report. */
  subagents = new Set();
  display = TERMINAL;
  #ctx;
  #bridge;
  #agent;
  #compacting = false;
  #sent;
  #ours;

  constructor(ctx, bridge, agent) {
    [this.#ctx, this.#bridge, this.#agent, this.id] = [ctx, bridge, agent, agent.id];
    this.cwd = agent.session.header.cwd ?? process.cwd();
    // A crash can strand a prompt whose run has closed since. It has to go at once, since the
    // message that revives a session starts its next turn in this same tick of the event loop.
    const stranded = agent.inbox.nextTurn.filter((message) => message.source.kind === "pactive");
    for (const message of stranded) agent.inbox.remove(message.id);
  }

  get inOurTurn() {
    return this.#ours !== undefined;
  }

  /** DSH stays `running` through an approval or a question, but is `idle` while it compacts. */
  sense() {
    const running = this.#ctx.agents.list().filter((each) => each.status !== "idle");
    const working = running.some((each) => rootOf(this.#ctx, each) === this.#agent);
    // DSH's own notes, such as that plan mode is on, wait in the inbox for whatever turn is next.
    const { nextTurn, nextStep } = this.#agent.inbox;
    const typed = nextStep.some((message) => message.source.kind === "user");
    // A sub-agent's report comes a moment after its last turn, and would join a turn of ours.
    const busy = working || this.#awaitsSubagent() || this.#compacting;
    return { busy, inputPending: nextTurn.length > 0 || typed };
  }

  inject({ run, text }) {
    this.#sent = run;
    this.#agent.followup(messageOf(run, text));
  }

  abort(run) {
    if (this.#ours?.run !== run) {
      this.#agent.inbox.remove(run);
      return;
    }
    if (this.#ours.waits) {
      this.#settle("aborted");
      return;
    }
    this.#agent.cancel({ kind: "user" }, { keepInbox: true });
    if (!this.sense().inputPending) return;
    // What the person queued would be stranded. After a cancel only a new message wakes DSH, and
    // it does so even if it is withdrawn.
    const waker = messageOf(`${run}-waker`, "[pactive]");
    this.#agent.followup(waker);
    this.#agent.inbox.remove(waker.id);
  }

  claimed(message, turn) {
    if (message.source.kind === "pactive") {
      const earlierJobs = runningJobs(this.#ctx, this.id).map((job) => job.id);
      this.#ours = { run: message.id, turn, earlierJobs, hasWorked: false };
      this.#send("delivered", { run: message.id });
    } else if (message.source.kind === "user") {
      this.#ours = undefined;
      this.#send("prompted");
    } else if (this.#ours?.waits && message.source.kind === "schedule") {
      this.#ours = undefined;
      this.#send("prompted", { byPerson: false });
    } else if (this.#ours?.waits) {
      this.#ours = { ...this.#ours, turn, waits: false };
    }
  }

  used(usage) {
    if (this.#ours) this.#send("used", { usage: usageOf(usage) });
  }

  discarded(message) {
    if (message.id === this.#sent && !this.#ours) this.#send("refused", { run: message.id });
  }

  event({ type, data }) {
    const ours = this.#ours && this.#ours.turn === data.turn;
    if (type === "compaction/start" || type === "compaction/end") {
      this.#compacting = type === "compaction/start";
      if (!this.#compacting && !data.error) this.#send("compacted");
      this.#bridge.sense(this);
    } else if (type === "assistant/message" && ours) {
      this.#ours.hasWorked = true;
      this.#send("replied", { text: textOf(data.message.content) });
    } else if (type === "turn/end") {
      const { kind, error } = data.reason;
      const detail = ours && kind !== "completed" ? (error?.message ?? kind) : undefined;
      if (ours && error) this.#send("failed", { error, hasWorked: this.#ours.hasWorked });
      // Background work wakes the agent when it ends, and the final answer comes then.
      if (ours && kind === "completed" && this.#hasBackgroundWork()) this.#ours.waits = true;
      else this.#settle(STOPS[kind] ?? "error", detail);
    }
  }

  #settle(stop, detail) {
    this.#ours = undefined;
    this.#send("settled", { stop, detail });
  }

  #hasBackgroundWork() {
    const { nextTurn, nextStep } = this.#agent.inbox;
    const isReport = (message) => BACKGROUND_REPORTS.includes(message.source.kind);
    const isOurs = (job) => !this.#ours.earlierJobs.includes(job.id);
    return (
      this.#awaitsSubagent() ||
      runningJobs(this.#ctx, this.id).some(isOurs) ||
      [...nextTurn, ...nextStep].some(isReport)
    );
  }

  /** One that was stopped with messages waiting does not report. */
  #awaitsSubagent() {
    const reports = (agent) => agent?.status === "running" || !agent?.inbox.hasPending;
    return [...this.subagents].some((id) => reports(this.#ctx.agents.get(id)));
  }

  #send(type, fields) {
    this.#bridge.send({ type, session: this.id, ...fields });
  }
}

function messageOf(id, text) {
  return { id, role: "user", content: [{ type: "text", text }], source: { kind: "pactive" } };
}

function usageOf(usage) {
  const { inputTokens, outputTokens, totalTokens } = usage;
  const cached = (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0);
  return { inputTokens: inputTokens + cached, outputTokens, totalTokens };
}
