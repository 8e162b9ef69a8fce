//! Secrets that are known by their own shape: the keys that services issue, and private keys.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::judge::{is_made_up, looks_random};
use super::{Found, pattern};

pub(super) const PRIVATE_KEY: &str = "private-key";

/// The first that matches names the kind.
const FORMATS: &[(&str, &str)] = &[
    ("anthropic-key", r"sk-ant-[\w-]{20,}"),
    ("api-key", r"sk-[\w-]{20,}"),
    ("api-key", r"(?:gsk_|xai-|pplx-|r8_|hf_|tvly-|nvapi-|lsv2_(?:pt|sk)_|pcsk_)[A-Za-z0-9][\w-]{29,}"),
    ("api-key", r"(?:lin_api_|ntn_|sbp_|sb_secret_|figd_|PMAK-|pul-|rubygems_|sntry[su]_|dp\.(?:pt|st)\.)[\w-]{30,}"),
    ("api-key", r"dapi[0-9a-f]{32}|do[opr]_v1_[0-9a-f]{64}|shp(?:at|ca|pa|ss)_[0-9a-f]{32}|key-[0-9a-f]{32}\b"),
    ("api-key", r"(?:glsa_|glc_|ATATT3|pscale_(?:tkn|pw)_|tskey-|sq0(?:atp|csp)-|dckr_pat_|ops_eyJ)[\w=+/-]{22,}"),
    ("aws-key", r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b|ABSK[A-Za-z0-9+/]{100,}=*"),
    ("github-token", r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"),
    ("gitlab-token", r"gl(?:pat|ptt|rt|dt|cbt|oas)-[\w-]{20,}(?:\.\w+\.\w+)?"),
    ("google-key", r"AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w.-]{30,}"),
    ("jwt", r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+"),
    ("npm-token", r"npm_[A-Za-z0-9]{36,}"),
    (PRIVATE_KEY, r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    ("pypi-token", r"pypi-AgE[\w-]{50,}"),
    ("sendgrid-key", r"SG\.[\w-]{16,}\.[\w-]{32,}"),
    ("slack-token", r"(?:xox[abeoprs]|xapp)-\d[\w-]{16,}"),
    ("stripe-key", r"(?:[sr]k_(?:live|test|prod)|whsec)_[A-Za-z0-9]{16,}"),
    ("telegram-token", r"(?:bot)?\d{8,10}:AA[\w-]{33}"),
    ("twilio-key", r"SK[0-9a-f]{32}\b"),
    ("vault-token", r"hv[sb]\.[\w-]{24,}"),
    ("webhook", r"hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{30,}"),
    ("webhook", r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30,}"),
];

/// A key also starts after an escape that is spelt out, or a terminal's colour.
static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
    let groups: Vec<_> = FORMATS.iter().map(|(_, format)| format!("({format})")).collect();
    pattern(&format!(r"(?:\b|_|\\[nrt]|[\[;]\d*m|%[0-9A-F]{{2}})(?:{})", groups.join("|")))
});

pub(super) fn issued_keys(text: &[u8]) -> impl Iterator<Item = Found> {
    ISSUED.captures_iter(text).filter_map(|groups| {
        let (format, key) = groups.iter().skip(1).enumerate().find_map(|(format, key)| Some((format, key?)))?;
        let name = key.as_bytes();
        let is_words = !name.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
            || name.split(|byte| b"-_".contains(byte)).all(|word| word.len() < 12 && !looks_random(word));
        let is_key = (!is_words || looks_random(name)) && !is_made_up(name);
        is_key.then(|| Found::new(key.range(), FORMATS[format].0))
    })
}

static KEY_MARKER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"-----(?:BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d+"));
static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+/]{32,}=*"));

/// Room for what stands between a key's lines: its headers or short last line, line numbers, quotes, a file's name.
const KEY_GAP: usize = 160;

/// A private key is lines of base64 next to a marker. One marker is enough, since output gets cut. A marker alone is not.
pub(super) fn private_keys(text: &[u8]) -> Vec<Found> {
    let markers: Vec<_> = KEY_MARKER.find_iter(text).collect();
    if markers.is_empty() {
        return Vec::new();
    }
    let markers_before = |at: usize| markers.partition_point(|marker| marker.start() < at);
    let mut bodies: Vec<Range<usize>> = Vec::new();
    for line in KEY_LINE.find_iter(text) {
        match bodies.last_mut() {
            Some(body)
                if line.start() - body.end < KEY_GAP && markers_before(body.end) == markers_before(line.end()) =>
            {
                body.end = line.end();
            }
            _ if line.as_bytes().iter().any(u8::is_ascii_uppercase) && looks_random(line.as_bytes()) => {
                bodies.push(line.range());
            }
            _ => {}
        }
    }
    let is_end = |marker: &regex::bytes::Match| marker.as_bytes().starts_with(b"-----END");
    let keys = bodies.into_iter().filter_map(|body| {
        let (before, after) = markers.split_at(markers_before(body.start));
        let begin = before.last().filter(|marker| !is_end(marker) && body.start < marker.end() + KEY_GAP);
        let end = after.first().filter(|marker| is_end(marker) && marker.start() < body.end + KEY_GAP);
        begin.or(end)?;
        let range = begin.map_or(body.start, |marker| marker.start())..end.map_or(body.end, |marker| marker.end());
        Some(Found::new(range, PRIVATE_KEY))
    });
    keys.collect()
}
