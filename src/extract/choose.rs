//! Picks the answer among the candidates, or says why there is none.

use super::rank::Rank;
use super::read::{Failure, Fault};
use super::scan::{Candidate, Findings};
use super::schema::Schema;
use super::{Answer, Miss, cues, shape};

pub(super) fn choose<'a>(text: &str, found: Findings<'a>, schema: Option<&Schema>) -> Result<Answer<'a>, Miss> {
    let Findings { mut candidates, tail, is_cut_off } = found;
    let stops_short = |last: &Candidate| matches!(last.value, Err(Failure { fault: Fault::CutOff, .. }));
    if is_cut_off || candidates.last().is_some_and(stops_short) || promises_more(&tail, !candidates.is_empty()) {
        return Err(Miss::CutOff);
    }
    if candidates.is_empty() || (!tail.trim_ascii().is_empty() && cues::RETRACTION.is_match(&tail)) {
        return Err(Miss::NoValue);
    }
    let last_correction = (1..candidates.len()).rfind(|at| corrects(&candidates[*at], &candidates[at - 1]));
    candidates.drain(..last_correction.unwrap_or(0));
    candidates.retain(|candidate| match (schema, &candidate.value) {
        (Some(schema), Ok(value)) => !schema.is_echoed_by(&value.json),
        _ => candidate.rank != Rank::Reported || candidate.value.is_err(),
    });
    if candidates.iter().any(|candidate| candidate.rank != Rank::Example) {
        candidates.retain(|candidate| candidate.rank != Rank::Example);
    }
    candidates.sort_by_key(|candidate| candidate.rank);

    let mut miss = None;
    // What was meant as the answer and does not parse is never replaced by something weaker.
    let mut weakest = Rank::Example;
    for Candidate { start, rank, value, .. } in candidates {
        match value {
            _ if rank > weakest => break,
            Ok(value) => match schema.filter(|schema| !schema.accepts(&value.json)) {
                None => return Ok(Answer { json: value.json, start, repaired: value.repaired }),
                Some(schema) => _ = miss.get_or_insert_with(|| Miss::Mismatch(schema.violations(&value.json))),
            },
            Err(failure) => {
                weakest = rank;
                miss.get_or_insert_with(|| Miss::of(text, &failure));
            }
        }
    }
    Err(miss.unwrap_or(Miss::NoValue))
}

fn corrects(later: &Candidate, earlier: &Candidate) -> bool {
    if later.gap.trim_ascii().is_empty() {
        return false;
    }
    let are_alike = || match (&later.value, &earlier.value) {
        (Ok(later), Ok(earlier)) => shape::are_alike(&later.json, &earlier.json),
        _ => later.rank <= Rank::Presented,
    };
    cues::RETRACTION.is_match(&later.gap)
        || match later.rank {
            Rank::Example => false,
            Rank::Material | Rank::Reported => cues::CORRECTION.is_match(&later.gap) && are_alike(),
            _ => cues::CORRECTION.is_match(&later.gap) || (cues::SECOND_THOUGHT.is_match(&later.gap) && are_alike()),
        }
}

/// Whether the text ends just where a value was announced.
fn promises_more(tail: &str, follows_value: bool) -> bool {
    let tail = tail.trim_end_matches([' ', '\t', '\r', '\n', '*', '`']);
    if !tail.ends_with(':') && !tail.ends_with("_START") {
        return false;
    }
    let announces_correction = || cues::CORRECTION.is_match(tail) || cues::SECOND_THOUGHT.is_match(tail);
    cues::MARKER.is_match(tail) || (follows_value && (announces_correction() || cues::ANSWER.is_match(tail)))
}
