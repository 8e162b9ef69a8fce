//! Markdown as a tree of a few harmless elements. HTML stays text, and an image is only its description.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use serde::Serialize;
use ts_rs::TS;

/// Elements deeper than this give their text to the one around them.
const DEEPEST: usize = 24;

#[derive(Debug, Serialize, TS)]
#[serde(untagged)]
#[ts(rename = "Markdown")]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Debug, Default, Serialize, TS)]
#[ts(rename = "MarkdownElement")]
pub struct Element {
    tag: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    href: Option<String>,
    /// A list's first number.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    start: Option<u64>,
    /// That of a block of code.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    language: Option<String>,
    children: Vec<Node>,
}

pub fn parse(text: &str) -> Vec<Node> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    children(&mut Parser::new_ext(text, options), 0)
}

pub fn text_of(nodes: &[Node]) -> String {
    let text = |node: &Node| match node {
        Node::Text(text) => text.clone(),
        Node::Element(element) => text_of(&element.children),
    };
    nodes.iter().map(text).collect()
}

/// Up to the end of the element that the parser is in.
fn children(events: &mut Parser, depth: usize) -> Vec<Node> {
    let element = |tag, children| Node::Element(Element { tag, children, ..Element::default() });
    let (mut nodes, mut flattened) = (Vec::new(), 0);
    while let Some(event) = events.next() {
        match event {
            Event::Start(_) if depth == DEEPEST => flattened += 1,
            Event::End(_) if flattened > 0 => flattened -= 1,
            Event::End(_) => break,
            Event::Start(tag) => nodes.push(Node::Element(Element::new(tag, children(events, depth + 1)))),
            Event::Code(code) => nodes.push(element("code", vec![Node::Text(code.into_string())])),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                nodes.push(Node::Text(text.into_string()))
            }
            // Models break lines where they mean to.
            Event::SoftBreak | Event::HardBreak => nodes.push(element("br", Vec::new())),
            Event::Rule => nodes.push(element("hr", Vec::new())),
            Event::TaskListMarker(is_done) => nodes.push(Node::Text(if is_done { "☑ " } else { "☐ " }.into())),
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }
    nodes
}

impl Element {
    fn new(tag: Tag, mut children: Vec<Node>) -> Self {
        let (mut href, mut start, mut language) = (None, None, None);
        let tag = match tag {
            Tag::Paragraph => "p",
            Tag::Heading { .. } => "h3",
            Tag::BlockQuote(_) => "blockquote",
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                language = info.split_whitespace().next().map(String::from);
                "pre"
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
            Tag::List(None) => "ul",
            Tag::List(first) => {
                start = first;
                "ol"
            }
            Tag::Item => "li",
            Tag::Table(_) => "table",
            Tag::TableHead => "thead",
            Tag::TableRow => "tr",
            Tag::TableCell => "td",
            Tag::Emphasis => "em",
            Tag::Strong => "b",
            Tag::Strikethrough => "s",
            Tag::Link { dest_url, .. } if dest_url.starts_with("https://") || dest_url.starts_with("http://") => {
                href = Some(dest_url.into_string());
                "a"
            }
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                children.push(Node::Text(format!(" ({dest_url})")));
                "span"
            }
            _ => "span",
        };
        Self { tag, href, start, language, children }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::to_json;

    fn elements(nodes: &[Node]) -> Vec<&Element> {
        let own = nodes.iter().filter_map(|node| if let Node::Element(element) = node { Some(element) } else { None });
        own.flat_map(|element| [vec![element], elements(&element.children)].concat()).collect()
    }

    #[test]
    fn html_and_images_stay_text() {
        assert_eq!(
            to_json(&parse("a <b>![cat](http://127.0.0.1/cat.png)")),
            r#"[{"tag":"p","children":["a ","<b>",{"tag":"span","children":["cat"," (http://127.0.0.1/cat.png)"]}]}]"#
        );
    }

    #[test]
    fn deep_nesting_is_flattened_and_keeps_its_text() {
        let tree = parse(&format!("{} deep\n\nafter", ">".repeat(50_000)));
        assert_eq!(elements(&tree).len(), DEEPEST + 1);
        assert!(to_json(&tree).contains("deep") && to_json(&tree).ends_with(r#"{"tag":"p","children":["after"]}]"#));
    }

    proptest! {
        #[test]
        fn only_web_addresses_become_links(scheme in "(?i)(javascript|data|file|vbscript|https?)", form in 0..3usize) {
            let address = format!("{scheme}://x");
            let text = [format!("[a]({address})"), format!("<{address}>"), format!("[a]\n\n[a]: {address}")];
            let is_link = elements(&parse(&text[form])).iter().any(|element| element.href.is_some());
            prop_assert_eq!(is_link, scheme == "http" || scheme == "https");
        }
    }
}
