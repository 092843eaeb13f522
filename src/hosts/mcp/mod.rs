//! The MCP server. It offers gh and git as two tools, for one agent.

mod child;
mod elicitation;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::agent::Agent;
use crate::approvals::{self, Coverage, Request};
use crate::argv;
use crate::failure::{Failure, Result};
use crate::launch::Launch;
use crate::model::{Location, Tool};
use crate::secrets::Masker;
use child::CallResult;
pub use child::{SERVER_START_VARIABLE, make_call};
use elicitation::UserResponse;

const TOOLS: [(&str, Tool, &str); 2] = [
    (
        "agent_system_github",
        Tool::Gh,
        "Runs gh, the GitHub CLI, as this agent's own account and under its policy.",
    ),
    (
        "agent_system_git",
        Tool::Git,
        "Runs git with this agent's own identity and under its policy.",
    ),
];
const DEFAULT_SECONDS: u64 = 120;
const MAX_SECONDS: u64 = 600;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    argv: Vec<String>,
    stdin: Option<String>,
    cwd: Option<PathBuf>,
    timeout_seconds: Option<u64>,
}

pub struct Server {
    pub agent: Agent,
    /// This binary, in the agent's bound session.
    pub own: Launch,
    pub workspace: PathBuf,
    pub masker: Masker,
}

pub fn serve(server: Server) -> Result<()> {
    let stopped = |error: String| Failure::failed(format!("the MCP server stopped: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| stopped(error.to_string()))?;
    let result = runtime.block_on(async {
        let running = server
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|error| stopped(error.to_string()))?;

        // Each call has a process group of its own, which only an orderly stop ends.
        let mut terminate = signal(SignalKind::terminate()).map_err(|error| stopped(error.to_string()))?;
        tokio::select! {
            ended = running.waiting() => ended.map(drop).map_err(|error| stopped(error.to_string())),
            _ = terminate.recv() => Ok(()),
        }
    });
    // The thread that reads stdin cannot be interrupted.
    runtime.shutdown_background();
    result
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(
            Implementation::new("agent-system", env!("CARGO_PKG_VERSION")),
        )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        let schema = json!({"type": "object", "required": ["argv"], "additionalProperties": false, "properties": {
            "argv": {"type": "array", "items": {"type": "string"}, "description": "The arguments, without the program's name. No shell reads them."},
            "stdin": {"type": "string"},
            "cwd": {"type": "string", "description": "A folder within the workspace. Default: its top."},
            "timeout_seconds": {"type": "integer", "minimum": 1, "maximum": MAX_SECONDS, "default": DEFAULT_SECONDS},
        }});
        let schema = Arc::new(rmcp::model::object(schema));
        Ok(ListToolsResult::with_all_items(
            TOOLS
                .map(|(name, _, description)| {
                    rmcp::model::Tool::new(name, description, schema.clone())
                })
                .into(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        let (_, tool, _) = TOOLS
            .iter()
            .find(|(name, ..)| *name == request.name)
            .ok_or_else(|| ErrorData::invalid_params("there is no such tool", None))?;
        let response = tokio::select! {
            response = self.call(*tool, &request, &context) => response,
            () = context.ct.cancelled() => Err(Failure::failed("the call was cancelled")),
        };

        Ok(response.unwrap_or_else(|failure| {
            let result = CallResult {
                exit_code: Some(failure.kind as i32),
                stdout: String::new(),
                stderr: self.masker.mask(&failure.to_string()),
                truncated: false,
                request: None,
            };
            result.into()
        }))
    }
}

impl From<CallResult> for CallToolResponse {
    fn from(result: CallResult) -> Self {
        if result.exit_code == Some(0) {
            CallToolResult::structured(json!(result)).into()
        } else {
            CallToolResult::structured_error(json!(result)).into()
        }
    }
}

impl Server {
    async fn call(
        &self,
        tool: Tool,
        call: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse> {
        let arguments = serde_json::from_value(json!(call.arguments)).map_err(|error| {
            Failure::usage(format!("the tool's arguments are invalid: {error}"))
        })?;

        let result = self.run(tool, &arguments).await?;
        let Some(id) = &result.request else {
            return Ok(result.into());
        };

        let state = self.agent.state()?;
        // The operator may have answered it at their own terminal already.
        let Some(request) = Request::waiting(state, id)? else {
            return Ok(result.into());
        };
        match elicitation::ask(&request, call, context).await {
            UserResponse::Approved => {
                request.approve(state, Coverage::Once)?;
                Ok(self.run(tool, &arguments).await?.into())
            }
            UserResponse::Declined => {
                approvals::deny(state, id, None)?;
                let cause = format!("the operator declined `{}`", request.command);
                Err(Failure::refused(cause))
            }
            UserResponse::Pending(question) => Ok(question.into()),
            // The request's id goes to the model, as it does from a shim.
            UserResponse::NobodyAsked => Ok(result.into()),
        }
    }

    /// Where a call runs. Neither that nor git's own options may lead out of the workspace.
    fn directory(&self, tool: Tool, arguments: &Arguments) -> Result<PathBuf> {
        let folder = self
            .workspace
            .join(arguments.cwd.as_deref().unwrap_or(Path::new("")));
        let globals = argv::git::globals(if tool == Tool::Git {
            &arguments.argv
        } else {
            &[]
        });
        let location = Location {
            globals: arguments.argv[..globals.length].to_vec(),
            ..Location::at(&folder)
        };
        let named = globals
            .options
            .iter()
            .filter(|(name, _)| matches!(*name, "--git-dir" | "--work-tree"))
            .filter_map(|(_, value)| *value);
        for path in [folder.clone(), location.effective_folder()]
            .into_iter()
            .chain(named.map(|path| location.resolve(path)))
        {
            let is_inside = path.canonicalize().is_ok_and(|path| {
                let is_owned = || self.agent.workspace().is_some() && self.agent.owns(&path);
                folder.is_dir() && (path.starts_with(&self.workspace) || is_owned())
            });
            if !is_inside {
                return Err(Failure::refused(format!(
                    "{} is not a folder within the workspace {}",
                    path.display(),
                    self.workspace.display()
                )));
            }
        }
        Ok(folder)
    }
}
