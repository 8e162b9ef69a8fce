//! Applies a user's JSON Patch (RFC 6902).

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::key::array_index;
use super::{Json, Key, MAX_DEPTH, MAX_NESTING, MAX_STATE_BYTES, Node, Pointer, Value};
use crate::{Result, bail};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    op: Op,
    path: Pointer,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    from: Option<Pointer>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "keep_null")]
    value: Option<Value>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Op {
    Add,
    Remove,
    Replace,
    Move,
    Copy,
    Test,
}

fn keep_null<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Value {
    pub fn patched(&self, operations: &[Operation]) -> Result<Value> {
        let mut value = self.clone();
        for (number, operation) in operations.iter().enumerate() {
            if let Err(cause) = value.perform(operation) {
                bail!(InvalidPatch, "Patch operation {number} at \"{}\" failed: {cause}", operation.path);
            }
            if value.size() > MAX_STATE_BYTES {
                bail!(LimitExceeded, "The patched state is over the limit of {} MB", MAX_STATE_BYTES >> 20);
            }
        }
        Ok(value)
    }

    fn perform(&mut self, Operation { op, path, from, value }: &Operation) -> std::result::Result<(), String> {
        let given = || value.clone().ok_or("it has no value");
        let source = || from.as_ref().ok_or("it has no from");
        let missing = |pointer: &Pointer| format!("the state has nothing at \"{pointer}\"");
        let added = match op {
            Op::Add => given()?,
            Op::Remove => return self.remove(path).map(drop).ok_or_else(|| missing(path)),
            Op::Replace => {
                let (positions, _) = self.locate(path).ok_or_else(|| missing(path))?;
                let value = given()?;
                let replace = |target: &mut Value| Some(std::mem::replace(target, value));
                return self.update(&positions, replace).map(drop).ok_or_else(|| missing(path));
            }
            Op::Move => self.remove(source()?).ok_or(missing(source()?))?,
            Op::Copy => self.get(source()?).ok_or(missing(source()?))?,
            Op::Test if self.get(path) == Some(given()?) => return Ok(()),
            Op::Test => return Err("the value there is different".into()),
        };
        if Json::trusted(&added.json()).is_deeper_than(MAX_NESTING.saturating_sub(path.tokens().len())) {
            return Err(format!("the state would be nested deeper than {MAX_DEPTH} levels"));
        }
        self.add(path, added).ok_or_else(|| "the state has no object or array place there".into())
    }

    fn add(&mut self, path: &Pointer, value: Value) -> Option<()> {
        let mut parent = path.clone();
        let Some(token) = parent.pop() else {
            *self = value;
            return Some(());
        };
        self.update(&self.locate(&parent)?.0, |target| {
            target.open();
            match &mut target.0 {
                Node::Array(list) => {
                    let at = if token == "-" { list.items.len() } else { array_index(&token)? as usize };
                    Arc::make_mut(list).splice(at, 0, vec![value]).map(drop)
                }
                _ => target.is_plain_object().then(|| target.set_field(Key::new(&token), value))?,
            }
        })
    }

    fn remove(&mut self, path: &Pointer) -> Option<Value> {
        let (mut positions, removed) = self.locate(path)?;
        let at = positions.pop()?;
        self.update(&positions, |parent| {
            parent.open();
            match &mut parent.0 {
                Node::Array(list) => Arc::make_mut(list).splice(at, 1, Vec::new()).map(drop),
                Node::Object(list) => Arc::make_mut(list).splice(at, 1, Vec::new()).map(drop),
                _ => None,
            }
        })?;
        Some(removed)
    }
}
