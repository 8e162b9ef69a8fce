//! A Model Context Protocol server: JSON-RPC, a message a line. It offers tools and nothing else, and keeps no state
//! between calls, so this is all of the protocol that it needs.

mod answers;
mod page;
mod tools;

use serde_json::{Value, json};

use crate::contain_panic;
use crate::ops::Scope;
use crate::ops::import::{self, Seen};
use crate::{project, record};
use tools::Arguments;

/// Newest first. They differ in nothing that is used here.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const NO_SUCH_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

pub struct Server {
    scope: Scope,
    tools: Vec<Value>,
    seen: Seen,
}

type Refusal = (i32, String);

impl Server {
    /// `record` and a what-if lend their agent the plugin, which must not change what the model is offered.
    pub fn new(scope: Scope, is_plugin: bool) -> Self {
        let tools = if is_plugin && record::was_started_by_retread() { Vec::new() } else { tools::all() };
        Self { scope, tools, seen: Seen::default() }
    }

    /// The line to send back, if any. `line` is an error for one that is too long or no UTF-8.
    pub fn answer(&mut self, line: Result<&str, String>) -> Option<String> {
        let answer = match line.and_then(|line| serde_json::from_str(line).map_err(|cause| cause.to_string())) {
            Err(cause) => Some(response(&Value::Null, Err((PARSE_ERROR, cause)))),
            Ok(Value::Array(batch)) if !batch.is_empty() => {
                let answers: Vec<_> = batch.iter().filter_map(|message| self.answer_one(message)).collect();
                (!answers.is_empty()).then(|| answers.into())
            }
            Ok(message) => self.answer_one(&message),
        };
        answer.map(|answer| answer.to_string())
    }

    fn answer_one(&mut self, message: &Value) -> Option<Value> {
        let Some(method) = message["method"].as_str() else {
            let is_response = message.get("result").or(message.get("error")).is_some();
            return (!is_response)
                .then(|| response(&message["id"], Err((INVALID_REQUEST, "There is no method".into()))));
        };
        // A notification has no id, and none asks for anything.
        let (id, params) = (message.get("id")?, &message["params"]);
        let outcome = match method {
            "initialize" => Ok(json!({
                "protocolVersion": VERSIONS.into_iter().find(|it| params["protocolVersion"] == *it).unwrap_or(VERSIONS[0]),
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "retread", "version": env!("CARGO_PKG_VERSION") },
            })),
            "ping" => Ok(json!({})),
            "tools/list" => Ok(json!({ "tools": self.tools })),
            "tools/call" => self.call(params),
            _ => Err((NO_SUCH_METHOD, "Method not found".into())),
        };
        Some(response(id, outcome))
    }

    /// What is wrong with the arguments is a result, so that the model can put it right.
    fn call(&mut self, params: &Value) -> Result<Value, Refusal> {
        let tool = self.tools.iter().find(|tool| tool["name"] == params["name"]);
        let tool = tool.ok_or_else(|| (INVALID_PARAMS, format!("There is no tool {}", params["name"])))?;
        let outcome = contain_panic(|| {
            let arguments = Arguments::read(tool, &params["arguments"])?;
            // A what-if's own transcript is no session. A store that cannot take what is new is still read.
            if project::redirected_session().is_none() {
                import::what_is_new(&self.scope, false, &mut self.seen).ok();
            }
            answers::answer(&self.scope, tool["name"].as_str().unwrap_or_default(), &arguments)
        });
        let is_error = outcome.is_err();
        let text = outcome.unwrap_or_else(|error| page::of_error(&error));
        Ok(json!({ "content": [{ "type": "text", "text": text }], "isError": is_error }))
    }
}

fn response(id: &Value, outcome: Result<Value, Refusal>) -> Value {
    match outcome {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err((code, message)) => json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }),
    }
}
