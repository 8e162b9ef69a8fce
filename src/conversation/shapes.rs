//! Where the messages of OpenAI, Anthropic and LangChain differ from pi's.

use super::{Call, Usage};
use crate::value::{Json, Kind, text_of};

pub struct Image {
    pub media_type: String,
    pub base64: String,
}

/// The role and the fields of a message of LangChain's, or of an item of OpenAI's Responses API.
pub(super) fn without_role(message: Json<'_>) -> Option<(&'static str, Json<'_>)> {
    let [kind, path, arguments, data] = message.pick(["type", "id", "kwargs", "data"]);
    let class = path.and_then(|path| path.items().pop());
    let role = match class.or(kind)?.as_str()?.trim_end_matches("Chunk") {
        "human" | "HumanMessage" => "user",
        "ai" | "AIMessage" | "function_call" => "assistant",
        "tool" | "ToolMessage" | "function_call_output" => "tool",
        "system" | "SystemMessage" => "system",
        _ => return None,
    };
    let body = arguments.or(data).filter(|body| body.kind() == Kind::Object).unwrap_or(message);
    body.pick(["content", "call_id"]).iter().any(Option::is_some).then_some((role, body))
}

/// In the Responses API a call is an item of its own.
pub(super) fn lone_call(item: Json<'_>) -> Option<Call<'_>> {
    let [id, name, arguments] = item.pick(["call_id", "name", "arguments"]);
    arguments.map(|_| Call::new(id, name, arguments))
}

/// One of `tool_calls`.
pub(super) fn listed_call(call: Json<'_>) -> Call<'_> {
    let [id, function] = call.pick(["id", "function"]);
    let [name, arguments, args] = function.unwrap_or(call).pick(["name", "arguments", "args"]);
    Call::new(id, name, arguments.or(args))
}

pub(super) fn usage(usage: Json) -> Usage {
    let own = Usage::parse(usage);
    if own != Usage::default() {
        return own;
    }
    let anthropic = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", ""];
    let told = Usage::from_fields(usage, anthropic)
        + Usage::from_fields(usage, ["prompt_tokens", "completion_tokens", "", "", ""]);
    // All but Anthropic count the cached tokens as input too.
    let details = usage.pick(["prompt_tokens_details", "input_tokens_details", "input_token_details"]);
    let Some(details) = details.into_iter().flatten().next() else { return told };
    let cached = Usage::from_fields(details, ["", "", "cache_read", "cache_creation", ""])
        + Usage::from_fields(details, ["", "", "cached_tokens", "", ""]);
    Usage { input: told.input.saturating_sub(cached.prompt_tokens()), ..told } + cached
}

/// From a `usage` in pi's shape or in Anthropic's.
pub fn long_cache_writes(usage: Json) -> Option<u64> {
    let [own, listed] = usage.pick(["cacheWrite1h", "cache_creation"]);
    Some(own.or_else(|| listed?.field("ephemeral_1h_input_tokens"))?.as_f64()? as u64)
}

/// Those that a list of blocks holds, and does not just name.
pub(super) fn images_in(content: Json) -> Vec<Image> {
    let image = |block: Json| {
        let [source, url] = block.pick(["source", "image_url"]);
        if let Some(url) = url {
            let url = url.field("url").unwrap_or(url).as_str()?;
            let (media_type, base64) = url.strip_prefix("data:")?.split_once(";base64,")?;
            return Some(Image { media_type: media_type.into(), base64: base64.into() });
        }
        let [data, types @ ..] = source.unwrap_or(block).pick(["data", "mimeType", "mime_type", "media_type"]);
        Some(Image { media_type: text_of(types.into_iter().flatten().next())?, base64: text_of(data)? })
    };
    content.items().into_iter().filter_map(image).filter(|image| image.media_type.starts_with("image/")).collect()
}
