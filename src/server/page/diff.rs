//! A diff, cut to what a page can hold.

use serde::Serialize;
use ts_rs::TS;

use super::clip;
use crate::view::text_diff::Row;

pub const LINE_BYTES: usize = 2000;

#[derive(Serialize, TS)]
pub struct Diff {
    pub rows: Vec<Row>,
    added: usize,
    removed: usize,
    pub omitted: usize,
}

impl Diff {
    pub fn new(rows: Vec<Row>, most: usize) -> Self {
        let [added, removed] = ['+', '-'].map(|sign| rows.iter().filter(|row| row.sign == sign).count());
        let omitted = rows.len().saturating_sub(most);
        let rows = rows.into_iter().take(most).map(|row| Row { text: clip(&row.text, LINE_BYTES), ..row }).collect();
        Self { rows, added, removed, omitted }
    }
}
