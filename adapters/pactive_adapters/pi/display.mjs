// What Pi shows of pactive: the footer, the notice, the bell, replies, and its turns in the chat.

const FOLDED = "pactive-folded";
const REPLY = "pactive-reply";

export class Display {
  /** Pi's screen, in a terminal. */
  screen;
  #pi;
  #ctx;
  #foldedRuns = new Set();
  /** For each folded run, how many turns in a row its line stands for. */
  #repeats = new Map();
  #folding;

  constructor(pi) {
    this.#pi = pi;
    pi.registerMessageRenderer("pactive", (...args) => this.#componentFor(...args));
    pi.registerEntryRenderer(REPLY, replyComponent);
  }

  start(ctx) {
    this.#ctx = ctx;
    if (ctx.mode !== "tui") return;
    // Only a widget is given the screen.
    ctx.ui.setWidget("pactive", (screen) => {
      this.screen = screen;
      return { render: () => [], invalidate() {} };
    });
    ctx.ui.setWidget("pactive", undefined);
    const folds = ctx.sessionManager.getEntries().filter((entry) => entry.customType === FOLDED);
    this.#foldedRuns = new Set(folds.map((entry) => entry.data.run));
    this.#foldSoon();
  }

  stop() {
    this.screen = undefined;
  }

  notice({ text }) {
    this.#ctx.ui.notify(text, "warning");
  }

  /** Shows a command and its reply, which no model sees. A notification would replace the last. */
  reply(command, { text, isError }) {
    this.#pi.appendEntry(REPLY, { command, text, isError });
  }

  footer({ text }) {
    const { ui } = this.#ctx;
    ui.setStatus("pactive", text ? (this.screen ? ui.theme.fg("dim", text) : text) : undefined);
  }

  bell() {
    if (this.screen) process.stdout.write("\x07");
  }

  /** The entry keeps the turn folded when the conversation is resumed. No model sees it. */
  fold({ run }) {
    this.#pi.appendEntry(FOLDED, { run });
    this.#foldedRuns.add(run);
    this.#foldSoon();
  }

  /** Returns what is drawn for a prompt of ours: its summary, or if expanded, its whole text. */
  #componentFor({ content, details, timestamp }, { expanded, outputPad }, theme) {
    this.#foldSoon(); // Pi asks again whenever it rebuilds or expands the chat.
    const { id, summary, mayBeSilent } = details;
    const linesFor = (width) => {
      if (expanded || !summary) return wrapped(content, width);
      if (!mayBeSilent) return wrapped(`[pactive] ${summary}`, width).map((l) => theme.bold(l));
      return [quietLine(summary, timestamp, this.#repeats.get(id), width)];
    };
    const color = mayBeSilent ? "dim" : "accent";
    const styled = (line) => " ".repeat(outputPad) + theme.fg(color, line);
    let drawn = {};
    const render = (width) => {
      const key = `${width} ${this.#repeats.get(id)}`; // Pi draws the whole chat for each frame.
      if (key !== drawn.key) drawn = { key, lines: linesFor(width - 2 * outputPad).map(styled) };
      return drawn.lines;
    };
    return { render, invalidate() {} };
  }

  #foldSoon() {
    this.#folding ??= setImmediate(() => {
      this.#folding = undefined;
      try {
        if (this.screen) this.#foldTurns();
      } catch {
        // A throw here would end Pi. One whose screen is built otherwise shows each turn in full.
      }
    });
  }

  /**
   * Hides the replies and tool calls of each turn that had nothing to say. Of such turns in a row
   * for one task, only the last keeps its line. Pi has no call for this, so it changes the screen.
   */
  #foldTurns() {
    const isExpanded = this.#ctx.ui.getToolsExpanded();
    let [hiding, previous] = [false, undefined];
    for (const part of chatIn(this.screen)?.children ?? []) {
      if (isReplyOrCall(part)) {
        setHidden(part, hiding);
        if (!hiding) previous = undefined;
        // The turn ends here, and one that follows may have no prompt on the screen.
        if (part.lastMessage?.stopReason === "stop") hiding = false;
      } else if (isOurPrompt(part)) {
        const { id, summary } = part.message.details;
        hiding = this.#foldedRuns.has(id) && !isExpanded;
        const repeats = hiding && previous?.summary === summary;
        if (repeats) setHidden(previous.part, true);
        setHidden(part, false);
        if (hiding) this.#repeats.set(id, repeats ? previous.count + 1 : 1);
        previous = hiding ? { part, summary, count: this.#repeats.get(id) } : undefined;
      } else if (part.message || part.constructor.name.includes("Message")) {
        [hiding, previous] = [false, undefined];
      }
    }
    this.screen.requestRender();
  }
}

function replyComponent({ data: { command, text, isError } }, _, theme) {
  const linesFor = (part, color, width) =>
    wrapped(part, width - 2).map((line) => ` ${theme.fg(color, line)}`);
  let drawn = {};
  const render = (width) => {
    if (width === drawn.width) return drawn.lines;
    const reply = linesFor(text, isError ? "error" : "muted", width);
    drawn = { width, lines: [...linesFor(command, "dim", width), ...reply] };
    return drawn.lines;
  };
  return { render, invalidate() {} };
}

function isOurPrompt(part) {
  return part.message?.customType === "pactive";
}

function isReplyOrCall(part) {
  return "lastMessage" in part || "toolCallId" in part;
}

function chatIn(container) {
  const parts = container.children ?? [];
  return parts.some(isOurPrompt) ? container : parts.values().map(chatIn).find(Boolean);
}

function setHidden(part, isHidden) {
  if (isHidden) part.render = () => [];
  else delete part.render;
}

function wrapped(text, width) {
  const lines = [];
  for (let rest of linesOf(text)) {
    let start = startOf(rest, width);
    while (start && start !== rest) {
      const end = start.lastIndexOf(" ") + 1 || start.length;
      lines.push(rest.slice(0, end));
      rest = rest.slice(end);
      start = startOf(rest, width);
    }
    lines.push(start);
  }
  return lines;
}

/** A prompt may hold characters that a terminal would obey. */
function linesOf(text) {
  return text.split("\n").map((line) => line.replaceAll(/\p{Cc}/gu, " "));
}

/** The line of a prompt that is no reminder. `repeats` is known once it had nothing to say. */
function quietLine(summary, timestamp, repeats, width) {
  const time = new Date(timestamp).toTimeString().slice(0, 5);
  const ending = repeats ? ` · nothing to say${repeats > 1 ? `, ${repeats} times` : ""}` : "";
  const start = `pactive ${time} · ${linesOf(summary)[0]}`;
  return clipped(clipped(start, width - ending.length) + ending, width);
}

function clipped(text, width) {
  return startOf(text, width) === text ? text : `${startOf(text, width - 2)}…`;
}

/**
 * Returns as much of a text as surely fits in so many columns, since a line that is too wide ends
 * Pi. Pi's own measure is in a package, whose import would have each start compile this extension.
 */
function startOf(text, width) {
  let start = "";
  for (const character of text) {
    width -= character < "\u1100" ? 1 : 2;
    if (width < 0) break;
    start += character;
  }
  return start;
}
