//! An answer is valid JSON, and an object or a list that is the whole text is its own answer.

use std::sync::LazyLock;

use retread::extract::{Schema, extract};
use retread::value::{Json, Kind};

static SCHEMAS: LazyLock<[Option<Schema>; 3]> = LazyLock::new(|| {
    let compile = |text| Schema::compile(text).unwrap();
    [None, compile(r#"{"type":"object","required":["a"]}"#), compile(r#"{"type":["number","string"]}"#)]
});

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for schema in SCHEMAS.iter() {
        match extract(&text, schema.as_ref()) {
            Ok(answer) => assert!(Json::parse(&answer.json).is_ok(), "{:?} is not JSON", answer.json),
            Err(miss) => _ = miss.error(),
        }
    }
    if let Ok(whole) = Json::parse(&text)
        && matches!(whole.kind(), Kind::Object | Kind::Array)
        && !whole.is_deeper_than(100)
    {
        assert_eq!(extract(&text, None).map(|answer| answer.json.into_owned()), Ok(whole.text().into()));
    }
}
