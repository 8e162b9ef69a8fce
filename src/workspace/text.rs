//! Texts by the line: what differs, and three-way merge.

use std::ops::Range;

use gix_imara_diff::{Algorithm, Diff, IndentHeuristic, IndentLevel, InternedInput};

const CONTEXT_LINES: usize = 3;
/// Of the lines that both texts start and end with, this many are looked at to place a hunk well.
const MARGIN_LINES: usize = 100;
const TAB_WIDTH: u8 = 8;

/// Lines of the old text, and those that took their place.
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// Hunks that lie close together, with the lines around them.
pub struct Passage<'a> {
    /// Such as `@@ -1,4 +1,5 @@`.
    pub header: String,
    pub lines: Vec<DiffLine<'a>>,
}

pub struct DiffLine<'a> {
    /// `-`, `+`, or a space for context.
    pub sign: char,
    /// Line numbers, from 1.
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// With its line end, if it has one.
    pub text: &'a [u8],
}

/// With their line ends.
pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    let ends = memchr::memchr_iter(b'\n', text).map(|at| at + 1).chain([text.len()]);
    let mut start = 0;
    ends.map(|end| &text[std::mem::replace(&mut start, end)..end]).filter(|line| !line.is_empty()).collect()
}

/// As git finds them: on texts with little in common it gives up the shortest answer, not its speed.
pub fn hunks(old: &[&[u8]], new: &[&[u8]]) -> Vec<Hunk> {
    let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let same_end =
        old[same_start..].iter().rev().zip(new[same_start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (start, end) = (same_start.saturating_sub(MARGIN_LINES), same_end.saturating_sub(MARGIN_LINES));
    let mut input = InternedInput::default();
    input.update_before(old[start..old.len() - end].iter().copied());
    input.update_after(new[start..new.len() - end].iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    let indent = |line| IndentLevel::for_ascii_line(input.interner[line].iter().copied(), TAB_WIDTH);
    diff.postprocess_with_heuristic(&input, IndentHeuristic::new(indent));
    let widen = |range: Range<u32>| start + range.start as usize..start + range.end as usize;
    diff.hunks().map(|hunk| Hunk { old: widen(hunk.before), new: widen(hunk.after) }).collect()
}

pub fn unified<'a>(old: &'a [u8], new: &'a [u8]) -> Vec<Passage<'a>> {
    let (old, new) = (lines(old), lines(new));
    let number = |place: Option<usize>| place.map(|at| at + 1);
    let line = |sign, old, new, text| DiffLine { sign, old: number(old), new: number(new), text };
    let passage = |close: &[Hunk]| {
        let (first, last) = (&close[0], &close[close.len() - 1]);
        let (lead, trail) = (first.old.start.min(CONTEXT_LINES), (old.len() - last.old.end).min(CONTEXT_LINES));
        let old_span = first.old.start - lead..last.old.end + trail;
        let new_span = first.new.start - lead..last.new.end + trail;
        let end = Hunk { old: old_span.end..old_span.end, new: new_span.end..new_span.end };
        let (mut lines, mut old_at, mut new_at) = (Vec::new(), old_span.start, new_span.start);
        for hunk in close.iter().chain([&end]) {
            lines.extend((old_at..hunk.old.start).zip(new_at..).map(|(a, b)| line(' ', Some(a), Some(b), old[a])));
            lines.extend(hunk.old.clone().map(|at| line('-', Some(at), None, old[at])));
            lines.extend(hunk.new.clone().map(|at| line('+', None, Some(at), new[at])));
            (old_at, new_at) = (hunk.old.end, hunk.new.end);
        }
        Passage { header: format!("@@ -{} +{} @@", span_name(old_span), span_name(new_span)), lines }
    };
    hunks(&old, &new).chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT_LINES).map(passage).collect()
}

fn span_name(span: Range<usize>) -> String {
    match span.len() {
        0 => format!("{},0", span.start),
        1 => span.end.to_string(),
        length => format!("{},{length}", span.start + 1),
    }
}

/// `base` with the changes of both sides. If they change the same or neighbouring lines in different ways,
/// the number of the first such line in `ours`.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>, usize> {
    merge_settling(base, ours, theirs, Conflicts::Refuse)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Conflicts {
    Refuse,
    KeepOurs,
}

pub fn merge_settling(base: &[u8], ours: &[u8], theirs: &[u8], conflicts: Conflicts) -> Result<Vec<u8>, usize> {
    let (base, sides) = (lines(base), [lines(ours), lines(theirs)]);
    let of_side = |side: usize| hunks(&base, &sides[side]).into_iter().map(move |hunk| (side, hunk));
    let mut edits: Vec<_> = of_side(0).chain(of_side(1)).collect();
    edits.sort_by_key(|(_, hunk)| hunk.old.start);
    let (mut merged, mut done, mut edits) = (Vec::new(), 0, edits.into_iter().peekable());
    while let Some(first) = edits.next() {
        let (mut span, mut touching) = (first.1.old.clone(), vec![first]);
        while let Some(edit) = edits.next_if(|(_, hunk)| hunk.old.start <= span.end) {
            span.end = span.end.max(edit.1.old.end);
            touching.push(edit);
        }
        let version = |side: usize| {
            let mut own = touching.iter().filter(|edit| edit.0 == side).map(|edit| &edit.1);
            let first = own.next()?;
            let last = own.next_back().unwrap_or(first);
            let start = first.new.start - (first.old.start - span.start);
            Some(&sides[side][start..last.new.end + (span.end - last.old.end)])
        };
        let chosen = match (version(0), version(1)) {
            (Some(ours), Some(theirs)) if ours != theirs && conflicts == Conflicts::Refuse => {
                return Err(touching.iter().find(|(side, _)| *side == 0).map_or(1, |(_, hunk)| hunk.new.start + 1));
            }
            (ours, theirs) => ours.or(theirs).unwrap_or_default(),
        };
        merged.extend(base[done..span.start].iter().chain(chosen).copied());
        done = span.end;
    }
    merged.extend(&base[done..]);
    Ok(merged.concat())
}
