use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn value(text: &str) -> Value {
    Value::parse(text).unwrap()
}

fn patch_between(old: &Value, new: &Value) -> String {
    diff(old, new, Effort::Thorough).into_text()
}

/// Few distinct leaves and keys, so that two random values have parts in common.
fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(json!(null)),
        (0..4).prop_map(|number| json!(number)),
        "(ab|\n|\"|é|😀|a line that is long enough to be spliced ){0,6}".prop_map(|text| json!(text)),
    ];
    let tree = leaf.prop_recursive(4, 96, 10, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..10).prop_map(|items| json!(items)),
            prop::collection::vec(("[a-d0-2/~\\x00]{1,2}", inner), 0..8)
                .prop_map(|fields| serde_json::Value::Object(fields.into_iter().collect())),
        ]
    });
    tree.prop_map(|tree| value(&tree.to_string()))
}

/// The text that `JSON.stringify(JSON.parse(text))` gives.
fn normalised(value: &Value) -> Value {
    match value.kind() {
        Kind::Array => Value::array(value.items().iter().map(normalised).collect()),
        Kind::Object => Value::object(value.fields().iter().map(|field| (field.key.clone(), normalised(&field.value)))),
        _ => value.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: RngSeed::Fixed(7), ..Default::default() })]

    #[test]
    fn a_diff_rebuilds_its_target_exactly(old in any_value(), new in any_value(), quick: bool) {
        let patch = diff(&normalised(&old), &new, if quick { Effort::Quick } else { Effort::Thorough }).into_text();
        let mut rebuilt = old.clone();
        rebuilt.apply(&patch).unwrap();
        prop_assert_eq!(normalised(&rebuilt).json().into_owned(), normalised(&new).json().into_owned());
    }

    #[test]
    fn changes_apply_as_rfc_6902(old in any_value(), new in any_value()) {
        let operations: Vec<Operation> = from_json(&to_json(&changes(&old, &new))).unwrap();
        prop_assert_eq!(operations.is_empty(), old == new);
        prop_assert_eq!(old.patched(&operations).unwrap(), new);
    }

    #[test]
    fn a_garbled_patch_is_an_error_or_leaves_valid_json(old in any_value(), new in any_value(), at: usize, byte in "[0-9,\\[\\]\"]") {
        let mut patch = patch_between(&old, &new);
        patch.insert_str(patch.floor_char_boundary(at % patch.len()), &byte);
        let mut patched = old;
        let outcome = patched.apply(&patch);
        prop_assert!(outcome.is_ok() || outcome.is_err_and(|error| error.code == crate::Code::InvalidPatch));
        prop_assert!(Json::parse(&patched.json()).is_ok());
    }

    #[test]
    fn string_splices_match_a_plain_vector(splices in prop::collection::vec((any::<usize>(), any::<usize>(), 0..20_000usize), 1..8)) {
        let (mut text, mut expected) = (text::Text::new(&[]), Vec::new());
        for (round, (at, remove, length)) in splices.into_iter().enumerate() {
            let at = at % (expected.len() + 1);
            let remove = remove % (expected.len() - at + 1);
            let inserted = vec![round as u16; length];
            text.splice(at, remove, &inserted);
            expected.splice(at..at + remove, inserted);
            prop_assert!(text.units() == expected && text.len() == expected.len());
        }
    }
}

#[test]
fn shifted_lists_and_logs_give_small_patches() {
    let line = |number: usize| format!("message number {number} with some text\n");
    let list = |range: std::ops::Range<usize>| Value::of(&range.map(line).collect::<Vec<_>>());
    let log = |range: std::ops::Range<usize>| Value::of(&range.map(line).collect::<String>());
    for shape in [&list as &dyn Fn(_) -> _, &log] {
        for next in [2..1001, 0..1000, 1..1001] {
            let patch = patch_between(&shape(1..1000), &shape(next));
            assert!(patch.len() < 120, "{patch}");
        }
    }
}

#[test]
fn fields_follow_javascript() {
    let fields = value(r#"{"b":1,"10":2,"\u0061":3,"2":4,"b":5,"01":6}"#);
    assert_eq!(normalised(&fields).json(), r#"{"2":4,"10":2,"b":5,"a":3,"01":6}"#);
}

#[test]
fn a_splice_may_cut_through_an_emoji() {
    let mut text = value("\"a😀\"");
    text.apply(r#"[[[],2,1,""]]"#).unwrap();
    assert_eq!(text.json(), r#""a\ud83d""#);
}

#[test]
fn outside_json_never_becomes_a_tag() {
    let text = r#"{"\u0000Date":"\u0000x"}"#;
    assert!(value(text).is_plain_object());
    assert_eq!(value(text).plain_json(), text);
}

#[test]
fn outside_json_past_the_depth_limit_is_refused() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(Value::parse(&deep).unwrap_err().code, crate::Code::LimitExceeded);
}

#[test]
fn pretty_matches_json_stringify() {
    let pretty = Json::parse(r#"{"a":[],"b":[1,{"c":"[,:\""}], "d":{}}"#).unwrap().pretty();
    assert_eq!(pretty, serde_json::to_string_pretty(&json!({"a": [], "b": [1, {"c": "[,:\""}], "d": {}})).unwrap());
}
