// Reads the owner's later messages from the named pipe that `steering.py` writes.

import { constants, openSync, readSync, rmdirSync, unlinkSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const REFILL_MS = 20;

/** Returns a function that gives the messages that have come. Only its first caller gets any. */
export function openSteering() {
  const path = process.env.PACTIVE_STEERING;
  delete process.env.PACTIVE_STEERING; // Or a sub-agent would take them.
  if (!path) return async () => [];
  const pipe = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  // Both ends are open, and a writer that is killed would leave these behind.
  unlinkSync(path);
  rmdirSync(dirname(path));
  const chunk = Buffer.alloc(64 * 1024);
  return async () => {
    let text = "";
    for (;;) {
      try {
        const size = readSync(pipe, chunk);
        if (!size) break; // The writer has gone.
        text += chunk.toString("ascii", 0, size); // The writer escapes all else.
      } catch (error) {
        if (error.code !== "EAGAIN") throw error;
        if (!text || text.endsWith("\n")) break;
        await sleep(REFILL_MS); // The line is longer than the pipe.
      }
    }
    const lines = text.split("\n").slice(0, -1);
    return lines.map((line) => JSON.parse(line));
  };
}
