//! What a transcript tells of files, in words that are the same for every agent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::conversation::{Call, ToolKind, ToolResult, text_in};
use crate::value::{Json, Value};

/// One thing that a tool call showed or did. A path is absolute, or from the session's folder.
#[derive(Debug, Clone)]
pub enum Evidence {
    /// The whole file, or that there was none.
    Saw {
        path: String,
        text: Option<String>,
        sight: Sight,
    },
    Excerpt {
        path: String,
        excerpt: Excerpt,
    },
    /// `None` deletes it.
    Wrote {
        path: String,
        text: Option<String>,
        sight: Sight,
    },
    Edited {
        path: String,
        edit: Edit,
    },
    Moved {
        from: String,
        to: String,
    },
    /// A shell command, which is read and never run. `cwd` is where it started, if not in the session's folder.
    Ran {
        command: String,
        cwd: Option<String>,
    },
    /// That file, or any, may have changed.
    Touched(Option<String>),
}

/// How faithful a text is to the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    Bytes,
    /// It has the file's own line ends, but the file may not have held it just then.
    GuessedBytes,
    /// It does not show which line ends the file has, or a byte order mark.
    Text,
    GuessedText,
}

/// Lines from `first_line` on, counted from 1. The empty line after a last line end counts in `total_lines`.
#[derive(Debug, Clone)]
pub struct Excerpt {
    pub first_line: usize,
    pub text: String,
    pub total_lines: Option<usize>,
    pub sight: Sight,
}

/// Its result is sure only if there is a diff to check it by.
#[derive(Debug, Clone, Default)]
pub struct Edit {
    /// Old and new text, one replacement after another.
    pub replacements: Vec<(String, String)>,
    pub diff: Diff,
}

/// The lines that an edit took out and put in, in order, each with its number from 1. Context is on both sides.
#[derive(Debug, Clone, Default)]
pub struct Diff {
    pub old: Vec<(usize, String)>,
    pub new: Vec<(usize, String)>,
    /// Whether the old text and the new have a last line without an end, where a unified diff says so.
    pub is_unended: [bool; 2],
}

/// A call with its result, as stored.
pub struct Answered<'a> {
    pub call: &'a Call<'a>,
    pub result: &'a ToolResult<'a>,
    /// The result's whole message.
    pub message: Json<'a>,
    pub exhibits: &'a Exhibits,
}

/// When programs of the person's own, such as a formatter, may change files without a word in the transcript.
#[derive(Debug, Clone, Copy, Default)]
pub struct Hooked {
    pub after_tools: bool,
    pub after_answers: bool,
}

/// Evidence that has no place in a message, under keys of the adapter's choice.
#[derive(Debug, Default)]
pub struct Exhibits {
    pub values: BTreeMap<String, Value>,
    /// Files whose text an import is to keep under those keys.
    pub files: Vec<(String, PathBuf)>,
}

impl Sight {
    pub fn doubted(self) -> Self {
        match self {
            Self::Bytes | Self::GuessedBytes => Self::GuessedBytes,
            Self::Text | Self::GuessedText => Self::GuessedText,
        }
    }
}

impl Exhibits {
    /// `json` must be valid.
    pub fn add(&mut self, key: &str, json: &str) {
        self.values.insert(key.into(), Value::raw(json));
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.values.get(key)
    }
}

impl Answered<'_> {
    pub fn output(&self) -> String {
        self.result.output.map(text_in).unwrap_or_default()
    }

    pub fn argument(&self, name: &str) -> Option<Json<'_>> {
        self.call.arguments?.field(name).filter(|it| it.text() != "null")
    }

    /// What can be said of a call whose adapter knows no more.
    pub fn plain_evidence(&self) -> Vec<Evidence> {
        let written = self.call.written_paths();
        match (self.call.kind(), self.call.command()) {
            (ToolKind::Read, _) => Vec::new(),
            (_, Some(command)) => vec![Evidence::Ran { command, cwd: self.call.workdir() }],
            _ if written.is_empty() => vec![Evidence::Touched(None)],
            _ => written.into_iter().map(|(path, _)| Evidence::Touched(Some(path))).collect(),
        }
    }
}

impl Diff {
    /// Reads the hunks of one file's unified diff.
    pub fn unified(text: &str) -> Self {
        let (mut diff, mut next, mut last_sign) = (Self::default(), None, "");
        for line in text.split('\n') {
            let (sign, rest) = line.split_at_checked(1).unwrap_or_default();
            match (sign, &mut next) {
                ("@", _) => {
                    let start = |sign| rest.split_once(sign)?.1.split([',', ' ']).next()?.parse::<u32>().ok();
                    next = start('-').zip(start('+')).map(|(old, new)| [old as usize, new as usize]);
                }
                ("\\", _) => diff.leave_unended(last_sign),
                (" " | "-" | "+", Some(next)) => diff.add(sign, rest, next),
                _ => {}
            }
            last_sign = sign;
        }
        diff
    }

    /// Adds a line of a hunk. `next` has the numbers that it would have on each side, and moves on.
    pub fn add(&mut self, sign: &str, text: &str, next: &mut [usize; 2]) {
        for ((side, other_sign), number) in [(&mut self.old, "+"), (&mut self.new, "-")].into_iter().zip(next) {
            if sign != other_sign {
                side.push((*number, text.into()));
                *number += 1;
            }
        }
    }

    /// The last line, which had that sign, has no line end.
    pub fn leave_unended(&mut self, sign: &str) {
        self.is_unended[0] |= sign != "+";
        self.is_unended[1] |= sign != "-";
    }

    pub fn is_empty(&self) -> bool {
        self.old.is_empty() && self.new.is_empty()
    }
}
