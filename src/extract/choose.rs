//! Picks the answer among the candidates, or says why there is none.

use super::rank::Rank;
use super::read::{Failure, Fault};
use super::scan::{Candidate, Findings, OTHER_VALUE};
use super::schema::Schema;
use super::{Answer, Miss, cues, shape};

pub(super) fn choose<'a>(text: &str, found: Findings<'a>, schema: Option<&Schema>) -> Result<Answer<'a>, Miss> {
    let Findings { mut candidates, tail, is_cut_off } = found;
    let stops_short = |last: &Candidate| matches!(last.value, Err(Failure { fault: Fault::CutOff, .. }));
    if is_cut_off || candidates.last().is_some_and(stops_short) || promises_more(&tail, !candidates.is_empty()) {
        return Err(Miss::CutOff);
    }
    if candidates.is_empty() || retracts(&tail) {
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
    // What was meant as the answer and does not parse gives way to something weaker only if a schema vouches for that.
    let mut broken = None;
    for Candidate { start, rank, value, .. } in candidates {
        let stands_in = |(broken_rank, broken_start)| {
            rank == broken_rank || (schema.is_some() && rank <= Rank::Presented && start > broken_start)
        };
        match value {
            _ if !broken.is_none_or(stands_in) => {}
            Ok(value) => match schema.filter(|schema| !schema.accepts(&value.json)) {
                None => return Ok(Answer { json: value.json, start, repaired: value.repaired }),
                Some(schema) => _ = miss.get_or_insert_with(|| Miss::Mismatch(schema.violations(&value.json))),
            },
            Err(failure) => {
                broken.get_or_insert((rank, start));
                miss.get_or_insert_with(|| Miss::of(text, &failure));
            }
        }
    }
    Err(miss.unwrap_or(Miss::NoValue))
}

fn corrects(later: &Candidate, earlier: &Candidate) -> bool {
    let gap = later.gap.trim_ascii();
    if gap.is_empty() {
        return false;
    }
    let are_alike = || match (&later.value, &earlier.value) {
        (Ok(later), Ok(earlier)) => shape::are_alike(&later.json, &earlier.json),
        _ => later.rank <= Rank::Presented,
    };
    let has_reservation =
        || later.rank <= earlier.rank && cues::RESERVATION.is_match(gap) && !cues::ADDITION.is_match(gap);
    let has_second_thought = || cues::SECOND_THOUGHT.is_match(gap) || has_reservation();
    retracts(gap)
        || match later.rank {
            Rank::Example => false,
            Rank::Material | Rank::Reported => cues::CORRECTION.is_match(gap) && are_alike(),
            Rank::Mentioned => (cues::CORRECTION.is_match(gap) || cues::DOUBT.is_match(gap)) && are_alike(),
            _ => cues::CORRECTION.is_match(gap) || (has_second_thought() && are_alike()),
        }
}

/// Whether `prose` takes back the candidate before it, and not some other value that it mentions.
fn retracts(prose: &str) -> bool {
    let about_candidate = prose.split(OTHER_VALUE).next().unwrap_or_default().trim_ascii();
    !about_candidate.is_empty() && cues::RETRACTION.is_match(about_candidate)
}

/// Whether the text ends just where a value was announced, or in the middle of a second thought.
fn promises_more(tail: &str, follows_value: bool) -> bool {
    let tail = tail.trim_end_matches([' ', '\t', '\r', '\n', '*', '`']);
    if !tail.ends_with(':') && !tail.ends_with("_START") {
        return follows_value && tail.ends_with(char::is_alphanumeric) && cues::DOUBT.is_match(tail);
    }
    let announces_correction =
        || cues::CORRECTION.is_match(tail) || cues::SECOND_THOUGHT.is_match(tail) || cues::DOUBT.is_match(tail);
    cues::MARKER.is_match(tail) || (follows_value && (announces_correction() || cues::ANSWER.is_match(tail)))
}
