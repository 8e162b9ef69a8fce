//! Markers, and the few words that tell two like values apart. No wording ever raises a value's rank.

use std::sync::LazyLock;

use regex::Regex;

/// In a pattern, case and layout are ignored, `_` is the gap between two words (`\x5F` is an underscore), and `\b` and
/// `\w` are ASCII, which keeps the fast engine.
macro_rules! cue {
    ($(#[$doc:meta])* $name:ident = $pattern:literal) => {
        $(#[$doc])*
        pub static $name: LazyLock<Regex> = LazyLock::new(|| compile($pattern));
    };
}

fn compile(pattern: &str) -> Regex {
    let pattern = pattern.replace('_', r"[\ \t\r\n*]+").replace('\'', "['’]");
    let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[a-z0-9]");
    Regex::new(&format!("(?ix){pattern}")).expect("the patterns are constants")
}

cue! {
    /// A marker that ends the text before a value.
    MARKER = r"(?:
        (?-i: ADAPTIVE\x5FPLAN\x5FJSON\x5FSTART (?:_?-->|:)? | (?:RESULT|OUTPUT|ANSWER) \** : )
        | < (?:final\x5F)? (?:answer|result|output) >
    ) [*`>\ \t\r\n]* $"
}

cue! {
    /// A line's opening or a heading that is a marker too, though a writer also puts it over a step of the work.
    LABEL = r"(?:^|\n) (?:
        [>*\ ]* (?:final_)? (?:result|answer) \** : | \#+ [*\ ]* (?:final_)? (?:result|output|answer) [*:\ \r]* \n
    ) [*`>\ \t\r\n]* $"
}

cue! {
    /// The sentence before a value says that it is an example, a draft, or material that the writer worked with.
    ASIDE = r"\b(?:
        for_(?:example|instance|reference|context|comparison) | at_first | initially | originally | previously
        | (?:first|initial|previous)_(?:attempt|try|guess|draft|answer)
        | (?:use|follow|(?:reply|respond|answer)_(?:in|with|using))_(?:this|the_following)_(?:format|shape|form)
    )\b | \b(?:
        examples? | sample | template | draft | e\.g\. | such_as | looks?_like | ejemplo | borrador
        | input | the_request | body | payload | fixture | logs? | config | contain(?:s|ed) | return(?:s|ed) | with | if_.*_would_\w+ | tool\x5Fcall>
    ) (?:_(?:is|was|of_\w+|output|response|answer))? [*:,)\ ]* $
    | ^ [\#*\ ]* (?:the_)? (?:\w+_){0,2} (?:format|schema) (?:_is|_was)? [*:\ ]* $ | ví_dụ | 例如 | 示例"
}

cue! {
    /// The words between two values say that the second replaces the first.
    CORRECTION = r"\b(?:
        (?:final|correct|right|real|actual)_(?:answer|result|value|version|one) | correct(?:ed|ion|ing) | revised
        | an_error | recount | wait, | hmm | oops | sorry | apolog\w+ | mistake | mis(?:counted|read|sed) | on_second_thoughts?
        | should_(?:be|read) | use_this | respuesta_(?:final|corregida)
    ) | (?:^|[.!?\n]) [*\ ]* (?: actually, | no, | (?:final|edit|updated?) \b [*\ ]* : ) | corrección | đính_chính | 更正 | 最终答案"
}

cue! {
    /// The writer takes back the value before.
    RETRACTION = r"(?:^|[.!?\n]) [*(,\ ]* (?:(?:no|wait|actually|hmm+|sorry|oops|oh|but|so|please)[,:.!—–\ -]+)* (?:
        (?:that|this|the_above) (?:_answer|_result)? (?:'s|_is|_was) _(?:wrong|incorrect|not_(?:right|correct))
        | (?:scratch|strike|disregard|ignore|forget)_(?:that|this|the_above) (?:_answer|_result)?
        | (?:actually|wait),?_no | i_(?:was_wrong|spoke_too_soon|take_(?:that|it)_back)
    ) \ * (?:$|[.!,;:\n—–-]|because)"
}
