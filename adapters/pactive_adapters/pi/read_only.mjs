// Enforces `--access read`. Pi's `--tools` goes by names, and an extension can take any name.
// This is a file of its own, since an installed copy of the extension may be an older one.

const OURS = /^(pactive_\w+|register_artifact)$/;
const READING = /^(read|grep|find|ls)$/;

export default function (pi) {
  pi.on("tool_call", ({ toolName }) => {
    const { source, path } = pi.getAllTools().find((tool) => tool.name === toolName).sourceInfo;
    if (READING.test(toolName) && source === "builtin") return;
    if (OURS.test(toolName) && path.endsWith("/pi/extension.mjs")) return;
    return { block: true, reason: "[pactive] This run may only read." };
  });
}
