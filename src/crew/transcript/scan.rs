//! Picks what the viewer needs from a line in one pass, under each of the names that agents give it.

use std::borrow::Cow;

use crate::value::{Json, Scanner};

type Field<'a> = Option<Json<'a>>;

/// A tool call or its result: a line of its own, a block of a message, or a whole message.
#[derive(Default)]
pub(super) struct Tool<'a> {
    pub call_id: Field<'a>,
    pub name: Field<'a>,
    pub input: Field<'a>,
    pub is_error: Field<'a>,
}

/// A line, its message or one of that message's blocks. The three share most of their keys.
#[derive(Default)]
pub(super) struct Record<'a> {
    pub kind: Cow<'a, str>,
    pub id: Field<'a>,
    pub time: Field<'a>,
    pub role: Field<'a>,
    pub content: Field<'a>,
    pub text: Field<'a>,
    pub thinking: Field<'a>,
    pub tool: Tool<'a>,
}

#[derive(Default)]
pub(super) struct Message<'a> {
    pub record: Record<'a>,
    pub blocks: Vec<Record<'a>>,
    pub stop_reason: Field<'a>,
    pub error: Field<'a>,
    pub summary: Field<'a>,
    /// Of a shell command that the person ran.
    pub command: Field<'a>,
    pub output: Field<'a>,
    pub exit_code: Field<'a>,
}

#[derive(Default)]
pub(super) struct Line<'a> {
    pub record: Record<'a>,
    pub message: Option<Message<'a>>,
    pub result: Field<'a>,
    pub cwd: Field<'a>,
    /// pi's.
    pub parent_id: Field<'a>,
    /// The rest are Claude Code's.
    pub session_id: Field<'a>,
    pub uuid: Field<'a>,
    pub parent_uuid: Field<'a>,
    pub is_sidechain: Field<'a>,
    pub parent_call: Field<'a>,
    pub subagent: Field<'a>,
}

fn keep<'a>(scanner: &mut Scanner<'a>, field: &mut Field<'a>) -> Option<()> {
    scanner.skip().map(|text| *field = Some(Json::trusted(text)))
}

impl<'a> Record<'a> {
    fn field(&mut self, scanner: &mut Scanner<'a>, key: &str) -> Option<()> {
        let field = match key {
            "type" => return scanner.skip().map(|text| self.kind = Json::trusted(text).as_str().unwrap_or_default()),
            "id" => &mut self.id,
            "timestamp" => &mut self.time,
            "role" => &mut self.role,
            "content" => &mut self.content,
            "text" => &mut self.text,
            "thinking" => &mut self.thinking,
            "toolCallId" | "tool_use_id" => &mut self.tool.call_id,
            "toolName" => &mut self.tool.name,
            "name" | "tool" if self.tool.name.is_none() => &mut self.tool.name,
            "input" | "args" | "arguments" => &mut self.tool.input,
            "isError" | "is_error" => &mut self.tool.is_error,
            _ => &mut None,
        };
        keep(scanner, field)
    }
}

impl<'a> Message<'a> {
    pub fn scan(text: &'a str) -> Option<Self> {
        let mut message = Self::default();
        Scanner::whole_object(text, |scanner, key| message.field(scanner, key)).map(|()| message)
    }

    fn field(&mut self, scanner: &mut Scanner<'a>, key: &str) -> Option<()> {
        let field = match key {
            "content" => {
                let content = scanner.items(|scanner| {
                    let block = self.blocks.push_mut(Record::default());
                    scanner.fields(|scanner, key| block.field(scanner, key)).map(drop)
                });
                return content.map(|text| self.record.content = Some(Json::trusted(text)));
            }
            "stopReason" => &mut self.stop_reason,
            "errorMessage" => &mut self.error,
            "summary" => &mut self.summary,
            "command" => &mut self.command,
            "output" => &mut self.output,
            "exitCode" => &mut self.exit_code,
            _ => return self.record.field(scanner, key),
        };
        keep(scanner, field)
    }
}

impl<'a> Line<'a> {
    /// Nothing if the text is no JSON object.
    pub fn scan(text: &'a str) -> Option<Self> {
        let mut line = Self::default();
        Scanner::whole_object(text, |scanner, key| line.field(scanner, key)).map(|()| line)
    }

    fn field(&mut self, scanner: &mut Scanner<'a>, key: &str) -> Option<()> {
        let field = match key {
            "message" => {
                let message = self.message.insert(Message::default());
                let text = scanner.fields(|scanner, key| message.field(scanner, key))?;
                self.message.take_if(|_| !text.starts_with('{'));
                return Some(());
            }
            "toolUseResult" => {
                let subagent = &mut self.subagent;
                let visit = |scanner: &mut Scanner<'a>, key: &str| {
                    if key == "agentId" { keep(scanner, subagent) } else { scanner.skip().map(drop) }
                };
                return scanner.fields(visit).map(drop);
            }
            "result" => &mut self.result,
            "cwd" => &mut self.cwd,
            "parentId" => &mut self.parent_id,
            "sessionId" => &mut self.session_id,
            "uuid" => &mut self.uuid,
            "parentUuid" => &mut self.parent_uuid,
            "isSidechain" => &mut self.is_sidechain,
            "parent_tool_use_id" => &mut self.parent_call,
            _ => return self.record.field(scanner, key),
        };
        keep(scanner, field)
    }
}
