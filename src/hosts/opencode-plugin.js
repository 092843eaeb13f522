// Tells `agent-system hook opencode` of OpenCode's tool calls, in the form that Claude Code has for them.
// Shell lines are left out: the wrapper that SHELL names judges and saves those.
import { execFile } from "node:child_process";

const BINARY = "@BINARY@";

export const AgentSystem = async ({ directory }) => {
  // Resolves to the line for the model, if there is one. A failure to save never stops a tool.
  const report = (name, tool, id, args) =>
    new Promise((resolve) => {
      if (tool === "bash") return resolve("");
      const hook = execFile(BINARY, ["hook", "opencode"], (error, answer) =>
        resolve(error || !answer ? "" : JSON.parse(answer).notice),
      );
      const event = { hook_event_name: name, cwd: directory, tool_name: tool, tool_use_id: id, tool_input: args };
      hook.stdin.on("error", () => {});
      hook.stdin.end(JSON.stringify(event));
    });

  await report("start");
  return {
    "shell.env": async (_, { env }) => {
      env["@LOADED@"] = "1";
    },
    "tool.execute.before": async ({ tool, callID }, { args }) => {
      await report("before", tool, callID, args);
    },
    "tool.execute.after": async ({ tool, callID, args }, result) => {
      const notice = await report("after", tool, callID, args);
      if (!notice) return;
      if (Array.isArray(result.content)) result.content.push({ type: "text", text: notice });
      else result.output += `\n${notice}`;
    },
    // A tool that fails, or that a person declines, has no `after`.
    event: async ({ event }) => {
      const part = event.properties?.part;
      if (part?.type === "tool" && part.state.status === "error") {
        await report("failed", part.tool, part.callID, part.state.input);
      }
    },
  };
};
