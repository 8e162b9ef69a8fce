//! The words by which a writer says what a value is. Markers and layout work in any language; these refine them.

use std::sync::LazyLock;

use regex::Regex;

/// In a pattern, case and layout are ignored, `_` is the gap between two words (`\x5F` is an underscore), `NOUN` is a
/// word for an answer, and `\b` and `\w` are ASCII, which keeps the fast engine.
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
    let pattern = pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[a-z0-9]");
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
          _(?:found|get|say|propose|suggest|return|choose|chose|pick|picked|measured|counted|observed
            |(?:ended_up|came_up|go|went)_with|(?:settled|decided|landed)_on|arrived_at)
        | boils_down_to | comes?_(?:out|down)_(?:to|as|at) | resultado | respuesta | ergebnis
    )\b | résultat | kết_quả | 结果 | 答案 | 结论 | 結果"
}

cue! {
    /// The value only shows what an answer could be, or once was.
    EXAMPLE = r"\b(?:
        ^[(*\ ]*for_(?:example|instance) | hypothetical(?:ly)? | at_first | initially | ejemplo | borrador
        | (?:an?|the|your|this)_(?:example|template|draft)
        | ^[\#*\ ]*(?:the_)?(?:expected|required|requested|target)_(?:output|shape|structure)
        | (?:first|initial|preliminary|rough|tentative|provisional|earlier|previous|original|old)
          _(?:attempt|try|pass|cut|guess|draft|thought|take|answer|result|estimate)
        | (?:asked|asks|said|says|wants?|wanted|told)_(?:me_)?to_(?:reply|respond|answer|use|follow|format)
        | (?:use|follow|(?:reply|respond|answer)_(?:in|with|using))_(?:this|the_following)_(?:format|shape|form)
    )\b | (?:
        \b(?: for_(?:example|instance) | e\.g\. | such_as | (?:looks?|looked|something|shaped|reply|respond)_like )
        (?:,?_\w+){0,2}
        | \b(?:example|sample|template|placeholder|draft)s? (?:_\w+){0,2} (?:_of_.*)?
        | ^[\#*\ ]* (?:the_)? (?:expected_|required_|output_)? (?:format|shape) (?:_is|_was)?
    ) [*:,>)\ ]* $ | ví_dụ | 例如 | 示例"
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
    /// The words before a value tell how something works, and the value is part of the telling.
    DESCRIBING = r"\b(?:
        returns | contains | has | have | sends | logs | sees | passes | sets | throws | expects | accepts
        | rejects | uses
        | prints | emits | receives | reads | says | holds | takes | adds | removes | declares | includes
        | posts | writes
        | becomes | replaces | needs | requires | (?:send|pass|sett|us|add|remov|post|giv|reply|respond)ing
        | pass | send | use | set | add | like | than | when | if | because | instead_of | (?:defaults?|set|it)_to
        | (?:responds|replies|fails|crashes|starts|begins|ends|called|calling)(?:_\w+)?_with(?:_\w+)?
        | body | payload | options? | config | input | entry | line | literal | header | argument | default
    ) $"
}

cue! {
    /// The value is in a line of a log or a cell of a table.
    LISTING = r"(?-i:\b(?:INFO|WARN|WARNING|DEBUG|ERROR|TRACE)\b) | \|$"
}

cue! {
    /// In a longer text, a value after these is a detail of what happened.
    NARRATING = r"\b(?: \w+ed | had | sent | saw | said | threw | wrote | was | were | with | to | from | of
        | on | in | into ) $"
}

cue! {
    /// The writer says that there is no result.
    FAILURE = r"\b(?: could_not | couldn't | can_not | cannot | can't | unable | gave_up | i_stopped
        | no_(?:result|answer) )\b"
}

cue! {
    /// A list of numbers after these is a citation or a range.
    NOT_A_LIST = r"\b(?: sources? | references? | refs? | citations? | see | cf | footnotes? | range
        | interval | shape )\b"
}

cue! {
    /// The sentence says what something is.
    COPULA = r"(?: \b(?: is | are | be | becomes? | found | get | got | gives | es | son ) | là | 是 | 为 ) $"
}

cue! {
    /// A schema or an example after these is the writer's own work.
    AUTHORSHIP = r"\b(?: here | wrote | written | generated | designed | created | drafted | inferred
        | proposed? | new | my | i )\b"
}

cue! {
    /// A schema or an example after these is the one that the writer was given.
    ECHO = r"\b(?: you | your | given | provided | expected | required | must | match | follow | conform
        | told | use | format )\b"
}

cue! {
    /// The writer takes back the value before.
    RETRACTION = r"(?:^|[.!?\n]) [*(,\ ]* (?:(?:no|wait|actually|hmm+|sorry|oops|oh|but|so|please)[,:.!—–\ -]+)* (?:
        (?:that|this|the_above|(?:that|my|the)_(?:previous_|first_|last_|earlier_)?NOUN(?:_above)?) (?:'s|_is|_was)
        _(?:wrong|incorrect|not_(?:right|correct)|a_mistake|(?:just_|only_)?(?:an?|my|the)_(?:draft|example))
          \ * (?:$|[.!,;:\n—–-]|because|since)
        | (?:that|this)_(?:isn't|wasn't)_(?:right|correct)
        | (?:scratch|strike|disregard|ignore|forget|discard)_(?:that|this|the_above|(?:my|the)_(?:previous|first|last))
          (?:_NOUN|_attempt|_block)? \ * (?:$|[.!,;:\n—–-])
        | i_(?:was_wrong|spoke_too_soon|take_(?:that|it)_back|retract|withdraw)
    )"
}

cue! {
    /// The next value replaces the one before, whatever its shape.
    CORRECTION = r"\b(?:
        (?:final|corrected|revised|updated|amended|fixed)_(?:final_)?NOUN
        | (?:correct|real|right)_(?:answer|result|verdict|one) | actual_answer
        | correction | on_second_thoughts? | my_(?:mistake|bad) | i_made_an?_(?:mistake|error)
        | let_me_(?:correct|redo|revise|fix_that|try_again) | use_this_(?:one|instead)
        | respuesta_(?:final|corregida|definitiva)
    )\b | \b(?:final|corrected|revised)[*\ ]*: | corrección | đính_chính | 更正 | 最终答案"
}

cue! {
    /// The next value replaces the one before if it has the same shape.
    SECOND_THOUGHT = r"\b(?:
        wait | oops | whoops | sorry | apolog\w+ | hmm+ | hold_on | mistake | typo | an?_(?:syntax_)?error | off_by
        | incorrect | correcting | revising | amending | forgot | overlooked | left_out
        | mis(?:counted|read|sed|took|spoke)
        | re-?(?:check|count|read|consider)\w* | should_(?:be|read|have) | i_meant? | make_that | on_reflection
        | (?:closer|second)_look | supersedes? | replaces?_(?:the|that|it|my) | chang(?:e|ed|ing)_my | disregard
        | turns_out | reali[sz]\w+ | (?:use|take)_(?:this|the_following) | espera | corregid[oa]
    )\b | (?:^|[.!?\n]) [*\#\ ]* (?: actually, | no,
        | (?:corrected|revised|refined|updated?|amended|adjusted|fixed|edit|final)\b )
    | perdón | sửa_lại | xin_lỗi | 修正 | 等等"
}

cue! {
    /// The next value replaces the one before if it has the same shape and at least its rank.
    RESERVATION = r"\b(?:
        actually | instead | rather | wrong | correct(?:ed)? | revised | updated | fixed | finally | again | once_more
        | not | \w+n't | but | however | oh | ah | incomplete | missing | full | complete | better | real | notic\w+
        | stale | outdated | twice | retry | re-?r[au]n\w* | rewrit\w+ | double-check\w* | (?:in)?valid
        | malformed | ignore
    )\b"
}

cue! {
    /// The next value stands beside the one before, not in its place.
    ADDITION = r"\b(?: also | another | other | alternative(?:ly)? | option | if | would | could | as_well | same )\b"
}

cue! {
    /// The writer has begun to doubt the value before.
    DOUBT = r"(?:^|[.!?\n]) [*\ ]* (?: wait | oops | whoops | hold_on | hmm+ | correction | actually,\ \w+ ) \b"
}
