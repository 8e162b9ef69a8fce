//! A stream reads the same however it is cut, and the quick scanner agrees with serde_json.

use retread::agents::News;
use retread::bridge::{Output, StreamReader};
use retread::value::{Scanner, to_json};
use serde_json::value::RawValue;

fn read(input: &[u8], chunk_bytes: usize) -> Vec<String> {
    let (mut reader, mut heard) = (StreamReader::default(), Vec::new());
    let mut hear = |output: Output| match output {
        Output::Event(event) => heard.push(format!("{:?}", event.details().collect::<Vec<_>>())),
        Output::Text(text) => heard.push(text.into()),
        Output::News(News::Failure(text) | News::Answer(text)) => heard.push(text),
        Output::News(News::Message(item) | News::Revised(item)) => heard.push(item.message().text()),
        Output::News(_) => heard.push(String::new()),
    };
    input.chunks(chunk_bytes).for_each(|chunk| reader.push(chunk, &mut hear));
    reader.finish(&mut hear);
    heard.push(to_json(reader.summary()));
    heard
}

pub fn check(input: &[u8]) {
    assert_eq!(read(input, usize::MAX), read(input, 1 + input.len() % 13));
    for line in String::from_utf8_lossy(input).lines() {
        let is_object = serde_json::from_str::<&RawValue>(line).is_ok_and(|json| json.get().starts_with('{'));
        assert_eq!(Scanner::whole_object(line, |scanner, _| scanner.skip().map(drop)).is_some(), is_object);
    }
}
