// agent-system's plugin. `agent-system disable opencode` removes it.
// It tells `agent-system hook opencode` of each tool call, in the form that Claude Code has for them.
import { execFile } from "node:child_process";

const SETTINGS = "@SETTINGS@";
// The exit code with which the hook blocks a call.
const BLOCKS = 2;

export const AgentSystem = async ({ directory, client }) => {
  const report = (name, session, tool, id, args, result) =>
    new Promise((resolve) => {
      const env = { AGENT_SYSTEM_HOME: SETTINGS.state, ...process.env };
      const options = { env, maxBuffer: Infinity };
      const hook = execFile(SETTINGS.binary, ["hook", "opencode"], options, (error, printed, complaint) => {
        if (error) return resolve(error.code === BLOCKS ? { refusal: complaint } : {});

        const answer = JSON.parse(printed || "{}");
        const toast = { message: answer.message, variant: "warning", duration: 30_000 };
        if (answer.message) client.tui.showToast({ body: toast }).catch(() => {});
        resolve(answer);
      });
      const event = { hook_event_name: name, session_id: session, cwd: directory };
      hook.stdin.on("error", () => {});
      hook.stdin.end(JSON.stringify({ ...event, tool_name: tool, tool_use_id: id, tool_input: args, tool_response: result }));
    });

  // A subagent works in the session that started it.
  const roots = new Map();
  const start = async (id) => {
    const found = await client.session.get({ path: { id } }).catch(() => undefined);
    if (found?.data?.parentID) return rootOf(found.data.parentID);
    await report("start", id);
    return id;
  };
  const rootOf = (id) => {
    if (!roots.has(id)) roots.set(id, start(id));
    return roots.get(id);
  };

  return {
    "chat.message": async ({ sessionID }) => {
      await rootOf(sessionID);
    },
    // A person's own terminal in the app has no session, and stays as it is.
    "shell.env": async ({ sessionID }, { env }) => {
      if (!sessionID) return;
      for (const name of ["BASH_ENV", "ZDOTDIR"]) {
        const usual = env[name] ?? process.env[name];
        if (usual && usual !== SETTINGS.variables[name]) env[`AGENT_SYSTEM_USUAL_${name}`] = usual;
      }
      Object.assign(env, SETTINGS.variables, { [SETTINGS.sessionVariable]: await rootOf(sessionID) });
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const answer = await report("before", await rootOf(sessionID), tool, callID, args);
      if (answer.refusal) throw new Error(answer.refusal);
      Object.assign(args, answer.arguments);
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const name = result.metadata?.exit ? "failed" : "after";
      const { notice } = await report(name, await rootOf(sessionID), tool, callID, args, result.content);
      if (!notice) return;
      if (Array.isArray(result.content)) result.content.push({ type: "text", text: notice });
      else result.output += `\n${notice}`;
    },
    event: async ({ event: { type, properties } }) => {
      // A tool that fails, or that a person declines, has no `after`.
      const part = properties?.part;
      if (part?.type === "tool" && part.state.status === "error") {
        await report("failed", await rootOf(part.sessionID), part.tool, part.callID, part.state.input);
      }
      if (type === "session.deleted") await report("end", properties.info.id);
    },
  };
};
