//! What `ResultExtractor` and `renderOutputSchemaBlock` call.

use napi_derive::napi;

use crate::Result;
use crate::extract::{Miss, OutputSchema, Schema, extract, retry_prompt};
use crate::value::Json;

/// An answer that needed no change crosses as its place in the text, which JavaScript still has.
#[napi(object, object_from_js = false)]
#[derive(Default)]
pub struct Extraction {
    pub start: Option<u32>,
    pub end: Option<u32>,
    pub json: Option<String>,
    pub repaired: Option<bool>,
    pub truncated: Option<bool>,
    pub error: Option<String>,
}

#[napi]
pub struct NativeExtractor {
    schema: Option<Schema>,
}

#[napi]
impl NativeExtractor {
    #[napi(constructor, catch_unwind)]
    pub fn new(schema: String) -> Result<Self> {
        Ok(Self { schema: Schema::compile(&schema)? })
    }

    #[napi]
    pub fn has_schema(&self) -> bool {
        self.schema.is_some()
    }

    /// `length` is the text's, in UTF-16 units.
    #[napi(catch_unwind)]
    pub fn extract(&self, text: String, length: u32) -> Extraction {
        let units = |part: &str| part.encode_utf16().count() as u32;
        match extract(&text, self.schema.as_ref()) {
            Ok(answer) => match answer.span() {
                Some(span) => Extraction {
                    start: Some(units(&text[..span.start])),
                    end: Some(length - units(&text[span.end..])),
                    ..Extraction::default()
                },
                None => Extraction {
                    repaired: answer.repaired.then_some(true),
                    json: Some(answer.json.into_owned()),
                    ..Extraction::default()
                },
            },
            Err(miss) => Extraction {
                truncated: (miss == Miss::CutOff).then_some(true),
                error: miss.error(),
                ..Extraction::default()
            },
        }
    }

    #[napi(catch_unwind)]
    pub fn retry_prompt(&self, text: String) -> String {
        let schema = self.schema.as_ref();
        extract(&text, schema).err().map(|miss| retry_prompt(&miss, schema)).unwrap_or_default()
    }
}

#[napi(catch_unwind)]
pub fn render_output_schema_block(output_schema: String) -> Result<String> {
    Ok(OutputSchema::read(Json::parse(&output_schema)?)?.render())
}
