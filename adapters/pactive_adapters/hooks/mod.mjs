// The plugin's mod, which runs inside the host: the `/pactive` command, the footer, and how
// pactive's turns are drawn. It holds no rules, and asks `mod.py`. Delivery works without it.
// The host reads this file before it loads it, and follows `$` only within one file.

import { COMMANDS } from "./commands.mjs";

const COMMAND_MS = 10_000;
const RESTART_MS = 30_000;
const WAKE_UP = /<event>\s*\[pactive (r-[0-9a-z]{10})\]/;
const OUR_COMMANDS = ["pactive", "pactive:status", "pactive:list"];
/** A person's prompts, and those that the plugin's other hooks can tell by themselves. */
const CLEAR_ORIGINS = ["composer", "bridge", "sdk", "task-notification"];
const TURN_ROWS = ["AssistantMessage", "ToolUse", "ToolResult", "ToolGroup", "TurnDuration"];
const NO_ANSWER = "[pactive] No answer came, so this may not have been done. Run `pactive doctor`.";
/** The model sees the command's line, and would otherwise take it for a request. */
const ANSWERED = "pactive has answered that command. Do not act on it.";

let footer = null;
let hasTypedCommand = false;
let isInTurn = false;
/** pactive's turns, by the id of each of their rows. */
const turns = new Map();
let runningTurn = null;
let endedTurn = null;
let lastQuietTurn = null;

function argvFor($, request) {
  return ["sh", `${$.plugin.root}/pactive.sh`, "mod", request];
}

async function ask($, request, value) {
  const options = { stdin: JSON.stringify(value), timeoutMs: COMMAND_MS };
  return JSON.parse((await $.process.run(argvFor($, request), options)).stdout);
}

function showFooter($, text) {
  footer = text;
  $.ui.invalidate("ui.render");
}

async function followFooters($) {
  let rest = "";
  try {
    for await (const { text } of $.process.spawn({ argv: argvFor($, "footers") })) {
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      if (lines.length) showFooter($, JSON.parse(lines.at(-1)));
    }
  } catch (error) {
    $.ui.log(`the footer has stopped: ${error}`, { to: "debug" });
  }
  showFooter($, null);
  $.clock.after(RESTART_MS, () => followFooters($));
}

function noteDraft(text) {
  hasTypedCommand = text.trimStart().startsWith("/pactive");
}

function noteEdit($, e, next) {
  noteDraft(e.text.slice(0, e.start) + e.inputText + e.text.slice(e.end));
  return next(e);
}

async function runCommand($, e) {
  // The origin rules out timers, peers and plugins, but not a prompt given as an argument, as in
  // `claude --bg "/pactive approve"`. So the person's keys must also have put it in the box.
  const typed = e.origin.kind === "composer" && hasTypedCommand;
  if (typed) hasTypedCommand = false;
  const text = await ask($, "command", {
    text: e.command === "pactive" ? e.args : e.command.replace("pactive:", ""),
    session_id: await $.session.id(),
    cwd: await $.session.cwd(),
    typed,
  });
  return replyWith($, e, text);
}

async function replyWith($, { command, args }, text) {
  if (!isInTurn) return { text, isTextDisplayOnly: true, context: [ANSWERED] };
  // During a turn, the host would hold the text back from the person, and give it to the model.
  const [content, data] = [[{ type: "text", text }], { typed: `/${command} ${args}` }];
  await $.session.append({ message: { type: "system", name: "pactive.reply", content, data } });
  return {};
}

function completionsFor({ text, start, token }) {
  if (text.slice(0, start).trim() !== "/pactive") return [];
  // While a row is offered, Enter takes it. So a name that is complete must not be offered.
  return COMMANDS.filter(([name]) => name.startsWith(token) && name !== token).map(
    ([name, args, help]) => ({ text: `${name} `, label: `${name} ${args}`, description: help }),
  );
}

/** Returns the turn that a prompt starts, or null if that is not one of pactive's. */
async function turnFor($, { origin, message }) {
  const text = origin.kind === "task-notification" ? message.content[0]?.text : "";
  const runId = WAKE_UP.exec(text ?? "")?.[1];
  const heading = runId && (await ask($, "heading", runId));
  return heading ? { ...heading, isQuiet: false, rows: [] } : null;
}

function addRows(turn, ids) {
  turn.rows = [...new Set([...turn.rows, ...ids])];
  for (const id of ids) turns.set(id, turn);
}

/** Adds a row with no text to the conversation, which neither the model nor the person sees. */
function saveForResume($, turn) {
  return $.session.append({
    message: { type: "system", name: "pactive.turn", content: [], data: turn },
  });
}

async function loadSavedTurns($) {
  for (const { data } of await $.session.messages({ name: "pactive.turn" })) {
    addRows(data, data.rows);
  }
  $.ui.invalidate("ui.render");
}

function isFolded({ requestId, props }) {
  return !props.isExpanded && turns.get(props.calls?.[0]?.tool_use_id ?? requestId)?.isQuiet;
}

function drawReply({ Box, Text }, text) {
  const corner = h(Box, { flexShrink: 0 }, h(Text, { dimColor: true }, "  ⎿  "));
  return h(Box, {}, corner, h(Text, {}, text));
}

function drawHeading({ Box, Text }, turn) {
  if (turn.isQuiet && turn !== lastQuietTurn) return h(Box, {});
  const style = turn.may_be_silent ? { dimColor: true } : { bold: true, color: "warning" };
  const sign = turn.may_be_silent ? "∷" : "●";
  const text = `${sign} pactive: ${turn.isQuiet ? "nothing to say · " : ""}${turn.text}`;
  const wrap = turn.isQuiet ? "truncate-end" : "wrap";
  return h(Box, { marginTop: 1 }, h(Text, { ...style, wrap }, text));
}

export function register(on) {
  // This tells the plugin's other hooks to leave the footer and the headings to the mod.
  on("classic.SessionStart", async ($, e, next) => {
    await $.env.set("PACTIVE_MOD_SESSION", e.session_id);
    if (e.source === "resume") await loadSavedTurns($);
    return next(e);
  });

  on("session.start", async ($, e, next) => {
    if (e.isInteractive) void followFooters($);
    await $.command.register({
      name: "pactive",
      description: "See and change your reminders and scheduled tasks",
      argumentHint: `[${COMMANDS.map(([name]) => name).join("|")}]`,
      immediate: true,
    });
    return next(e);
  });

  on("command.run", { command: OUR_COMMANDS }, runCommand).catch(($, e) =>
    replyWith($, e, NO_ANSWER),
  );

  // The matchers keep the keys of an ordinary prompt from waiting for this.
  on("prompt.edit", { text: /^\s*\// }, noteEdit);
  on("prompt.edit", { inputText: /^\s*\// }, noteEdit);
  on("prompt.change", { origin: { kind: "history" } }, ($, e, next) => {
    noteDraft(e.text);
    return next(e);
  });

  on("prompt.autocomplete", { text: /^\/pactive / }, async ($, e, next) => ({
    suggestions: [...completionsFor(e), ...(await next(e)).suggestions],
  }));

  // The host would read the output as Markdown, which drops signs from a task's text.
  on("ui.render", { component: "CommandOutput", props: { command: OUR_COMMANDS } }, ($, e) =>
    drawReply($.ui.resolve(e), e.props.text.replace(/^pactive: /, "")),
  );

  on("ui.render", { plugin: "pactive", component: "reply" }, ($, e) => {
    const { Box, Text } = $.ui.resolve(e);
    const rows = [h(Text, {}, `❯ ${e.props.data.typed}`), drawReply({ Box, Text }, e.props.text)];
    return h(Box, { flexDirection: "column", marginTop: 1 }, ...rows);
  });

  on("ui.render", { component: "StatusLine" }, ($, e, next) => {
    const text = [e.props.text, footer].filter(Boolean).join("\n");
    return next(footer ? { ...e, props: { ...e.props, text } } : e);
  });

  // The hook that records a prompt is given only its text, so it would take these for a person's.
  on("prompt.submit", async ($, e, next) => {
    if (!CLEAR_ORIGINS.includes(e.origin.kind)) await ask($, "note-automatic", e.text);
    return next(e);
  });

  on("session.append", { door: ["prompt", "delivery", "response"] }, async ($, e, next) => {
    if (e.agentId) return next(e);
    if (e.door === "prompt") runningTurn = await turnFor($, e);
    if (e.origin.kind === "composer") runningTurn = null;
    const calls = e.message.content.filter((block) => block.type === "tool_use");
    const turn = runningTurn;
    if (turn) addRows(turn, [e.uuid, ...calls.map((call) => call.id)]);
    const appended = await next(e);
    // The person may quit before the turn's end is seen here.
    if (turn && e.door === "prompt") await saveForResume($, turn);
    return appended;
  });

  on("turn.start", ($, e, next) => {
    if (!e.agentId) isInTurn = true;
    return next(e);
  });

  on("turn.complete", async ($, e, next) => {
    if (e.agentId) return next(e);
    isInTurn = false;
    const turn = (endedTurn = runningTurn);
    runningTurn = null;
    if (turn?.may_be_silent && e.reason === "answer" && (await ask($, "is-silent", e.answer))) {
      turn.isQuiet = true;
      lastQuietTurn = turn;
      $.ui.invalidate("ui.render");
      await saveForResume($, turn);
    }
    return next(e);
  });

  on("session.append", { message: { name: "turn_duration" } }, ($, e, next) => {
    const turn = e.agentId ? null : (runningTurn ?? endedTurn);
    if (turn) addRows(turn, [e.uuid]);
    return next(e);
  });

  on("ui.render", { component: "UserMessage" }, ($, e, next) => {
    const turn = !e.props.isExpanded && turns.get(e.requestId);
    return turn ? drawHeading($.ui.resolve(e), turn) : next(e);
  });

  on("ui.render", { component: TURN_ROWS }, ($, e, next) =>
    isFolded(e) ? h($.ui.resolve(e).Box, {}) : next(e),
  );
}
