//! The words by which a writer says what a value is. Markers and layout work in any language; these refine them.

use std::sync::LazyLock;

use regex::Regex;

/// Case and layout are ignored, `_` is the gap between two words, and `\b` is ASCII, which keeps the fast engine.
macro_rules! cue {
    ($(#[$doc:meta])* $name:ident = $pattern:literal) => {
        $(#[$doc])*
        pub static $name: LazyLock<Regex> = LazyLock::new(|| compile($pattern));
    };
}

fn compile(pattern: &str) -> Regex {
    let nouns =
        "(?:answers?|results?|output|response|version|json|verdict|report|plan|summary|list|one|object|counts?)";
    let pattern = pattern.replace("NOUN", nouns).replace('_', r"[\ \t\r\n*]+").replace('\'', "['’]");
    let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[a-z0-9]").replace(r"\s", r"[\ \t\r\n]");
    Regex::new(&format!("(?ix){pattern}")).expect("the patterns are constants")
}

cue! {
    /// A marker that ends the text before a value.
    MARKER = r"(?:
        (?-i: ADAPTIVE\x5FPLAN\x5FJSON\x5FSTART (?:_?-->|:)? | (?:RESULT|OUTPUT|ANSWER) \** : )
        | (?:^|\n) [>*\ ]* (?:result|answer) \** :
        | < (?:final\x5F)? (?:answer|result|output) >
    ) [*`>\ \t\r\n]* $"
}

cue! {
    /// What follows the `#` of a heading that is a marker.
    MARKER_HEADING = r"^ [*\ ]* (?:final_)? (?:result|output|answer) [*:\ \r]* (?:\n|$)"
}

cue! {
    /// The sentence offers the writer's own result.
    ANSWER = r"\b(?:
        answers? | results? | verdict | conclu(?:sion|de) | report | summary | findings? | review | assessment
        | decision | analysis | evaluation | recommend(?:ation|ed)? | outcome | tally | plan | final | my | mine
        | (?:i|we) (?:'d|'ll|'ve|_would|_will|_have)?
          _(?:found|get|say|propose|suggest|return|choose|chose|(?:ended_up|came_up|go|went)_with)
        | resultado | respuesta | ergebnis
    )\b | résultat | kết_quả | 结果 | 答案 | 结论 | 結果"
}

cue! {
    /// The value only shows what an answer could be, or once was.
    EXAMPLE = r"\b(?:
        for_(?:example|instance) | such_as | (?:looks?|looked|something|shaped)_like | hypothetical(?:ly)?
        | (?:example|sample|template|placeholder|draft)s? (?:_NOUN|_of_.*|_would_be|_is|_was|_i_was_given)? [*:>)\ ]* $
        | (?:an?|the|your|this)_(?:example|template|draft)
        | (?:expected|required|requested|target)_(?:output|shape|structure)
        | (?:first|initial|preliminary|rough|tentative|provisional|earlier|previous|original|old)
          _(?:attempt|try|pass|guess|draft|thought|take|answer|result|estimate)
        | at_first | initially | (?:you|task|prompt|instructions?)_(?:asked|asks|said|says|wants?|wanted)_(?:me_)?to
        | (?:use|using|follow|with|in)_this_(?:format|shape|form) | ejemplo | borrador
    )\b | \be\.g\. | ^[\#*\ ]*(?:the_)?(?:expected_|required_|output_)?(?:format|shape)(?:_is)?[*:\ ]*$
    | \b(?:example|sample|template|draft)s?(?:_NOUN)?(?:_\w+)?[*:>)\ ]*$ | ví_dụ | 例如 | 示例"
}

cue! {
    /// The value is material that the writer worked with.
    MATERIAL = r"\b(?:
        input | request | payload | config(?:uration)? | settings | manifest | fixture | logs? | logged | schema
        | for_(?:reference|context|comparison) | before | previously | originally | currently | existing | received
        | sent | given | contain(?:s|ed) | returned | responded | replied | printed | tool\x5F(?:call|result|use)
    )\b | \w\.json\b"
}

cue! {
    /// The words just before a value that a sentence merely talks about.
    REPORTING = r"\b(?:
        return(?:s|ed|ing)? | contain(?:s|ed|ing)? | ha[sd] | have | send(?:s|ing)? | sent | logs | logged | saw | sees?
        | pass(?:es|ed|ing)? | sets? | setting | throws? | threw | expect(?:s|ed)? | accepts? | rejects? | us(?:es?|ed|ing)
        | prints? | printed | emits? | emitted | receive[sd]? | reads? | says? | said | shows? | showed | holds? | takes?
        | add(?:s|ed|ing)? | remov(?:es?|ed|ing) | declares? | includes? | posts? | posted | writes? | wrote | becomes?
        | with | like | to | from | of | on | in | into | than | when | if | was | were | between | and | or | because
        | body | payload | options? | config | input | entry | line | object | literal | header | argument | default
    ) $ | (?-i:\b(?:INFO|WARN|WARNING|DEBUG|ERROR|TRACE)\b) | \|$"
}

cue! {
    /// The writer says that there is no result.
    FAILURE = r"\b(?: could_?n[o']t | can_?not | can't | unable | fail(?:s|ed) | because | gave_up | stopped )\b"
}

cue! {
    /// A list of numbers after these is a citation or a range.
    NOT_A_LIST = r"\b(?: sources? | references? | refs? | citations? | see | cf | footnotes? | range | interval | shape )\b"
}

cue! {
    /// The sentence says what something is.
    COPULA = r"(?: \b(?: is | are | be | found | get | got | gives | es | son ) | là | 是 | 为 ) $"
}

cue! {
    /// A schema after these is the writer's own work.
    AUTHORSHIP = r"\b(?: here | wrote | written | generated | designed | created | drafted | inferred | proposed? | new )\b"
}

cue! {
    /// A schema after these is the one that the writer was given.
    ECHO = r"\b(?: you | your | given | provided | expected | required | must | match | follow | conform | told )\b"
}

cue! {
    /// The writer takes back the value before.
    RETRACTION = r"(?:^|[.!?,;:\n—–-]|\b(?:but|so|please)) [*(\ ]* (?:
        (?:that|this|the_above|(?:that|my|the)_(?:previous_|first_|last_|earlier_)?NOUN(?:_above)?) (?:'s|_is|_was)
        _(?:wrong|incorrect|not_(?:right|correct)|a_mistake|(?:just_|only_)?(?:an?|my|the)_(?:draft|example))
        | (?:that|this)_(?:isn't|wasn't)_(?:right|correct)
        | (?:scratch|strike|disregard|ignore|forget|discard)_(?:that|this|the_above|(?:my|the)_(?:previous|first|last))
          (?:_NOUN|_attempt|_block)? \ * (?:$|[.!,;:\n—–-])
        | i_(?:was_wrong|take_(?:that|it)_back|retract|withdraw)
    )"
}

cue! {
    /// The next value replaces the one before, whatever its shape.
    CORRECTION = r"\b(?:
        (?:final|corrected|correct|revised|updated|amended|fixed|real|actual|right)_(?:final_)?NOUN
        | correction | on_second_thoughts? | my_(?:mistake|bad) | i_made_an?_(?:mistake|error)
        | let_me_(?:correct|redo|revise|fix_that|try_again) | respuesta_(?:final|corregida)
    )\b | \b(?:final|corrected|revised)[*\ ]*: | corrección | đính_chính | 更正 | 最终答案"
}

cue! {
    /// The next value replaces the one before if it has the same shape.
    SECOND_THOUGHT = r"\b(?:
        actually | wait | oops | whoops | sorry | apolog\w+ | hmm+ | hold_on | no, | instead | rather | mistake | typo
        | wrong | incorrect | correct(?:ed|ing)? | revis\w+ | updated? | amend\w* | fixed | final(?:ly)? | again | edit
        | mis(?:counted|read|sed|took|spoke) | forgot | overlooked | re-?(?:check|count|read|ran|run|consider)\w*
        | double-check\w* | should_(?:be|read|have) | i_meant? | make_that | reflection | closer_look | supersedes?
        | replaces? | ignore | disregard | espera | corregid[oa]
    )\b | \bno, | perdón | sửa_lại | xin_lỗi | 修正 | 等等"
}
