//! The npm package `emulate`: a stateful copy of GitHub's REST API that nobody here wrote. It listens on loopback.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{Request, tool};

/// Its own command needs a later Node than its library does. This reads the seed, prints the port, and ends with its stdin.
const LAUNCHER: &str = r#"
    import { createInterface } from "node:readline";
    const { createEmulator } = await import(process.argv[1]);
    createInterface({ input: process.stdin })
        .on("close", () => process.exit())
        .once("line", async (line) => {
            const options = { service: "github", hostname: "127.0.0.1", port: 0, seed: JSON.parse(line) };
            console.log(new URL((await createEmulator(options)).url).port);
        });
"#;

pub struct Emulator {
    node: Child,
    pub api: EmulatedApi,
}

#[derive(Clone, Copy)]
pub struct EmulatedApi {
    port: u16,
}

impl Emulator {
    /// `seed` holds its `users`, `repos` and `apps`, and the `tokens` of its users.
    pub fn start(seed: Value) -> Self {
        let command = tool("emulate").canonicalize().unwrap();
        let mut node = Command::new(tool("node"))
            .args(["--input-type=module", "--eval", LAUNCHER])
            .arg(command.with_file_name("api.js"))
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        writeln!(
            node.stdin.as_ref().unwrap(),
            "{}",
            json!({"tokens": seed["tokens"], "github": seed})
        )
        .unwrap();

        let mut port = String::new();
        let mut stdout = BufReader::new(node.stdout.as_mut().unwrap());
        stdout.read_line(&mut port).unwrap();
        let port = port.trim().parse().expect("the emulator did not start");
        Self {
            node,
            api: EmulatedApi { port },
        }
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.node.kill().unwrap();
        self.node.wait().unwrap();
    }
}

impl EmulatedApi {
    /// Hands on a request that the mock got, to `path`.
    pub fn forward(self, request: &Request, path: &str) -> (u16, Value) {
        let mut forwarded = ureq::http::Request::builder()
            .method(request.method.as_str())
            .uri(format!("http://127.0.0.1:{}{path}", self.port));
        for name in ["authorization", "content-type"] {
            if let Some(value) = request.header(name) {
                forwarded = forwarded.header(name, value);
            }
        }

        let client = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false);
        let client = client.build().new_agent();
        let response = match request.method.as_str() {
            "GET" => client.run(forwarded.body(()).unwrap()),
            _ => client.run(forwarded.body(&request.body[..]).unwrap()),
        };
        let mut response = response.unwrap();
        let body = response.body_mut().read_to_vec().unwrap();
        let body = serde_json::from_slice(&body).unwrap_or_default();
        (response.status().as_u16(), body)
    }
}
