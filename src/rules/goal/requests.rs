//! Tells from its words whether a comment asks for a change. No agent is asked, so that thanks cost
//! nothing.

use crate::text::pattern;

/// A comment's own words: those that are not quoted from another.
fn own_words(body: &str) -> String {
    let lines = body
        .lines()
        .filter(|line| !line.trim_start().starts_with('>'));
    let words = lines.collect::<Vec<_>>().join("\n").replace('’', "'");
    // These phrases have the words of a request, and ask for no change.
    let harmless = pattern!(concat!(
        r"(?i)\b(no(thing)? (more |further |other )?(changes?|need|issues?|problems?|bugs?|",
        r"nits?|concerns?)( (is |are )?(needed|necessary|required|to \w+))?|nothing (else |",
        r"more )?(is missing|needs \w+|to \w+)|(please|can you|could you|let's|we should|",
        r"we can|you can) (merge|ship|review|approve|take a look|have a look)|(for|nice|good|",
        r"great) (the |this |that )?(\w+ )?(fix|change|update|rename)|(this|that|it) should ",
        r"(really |also )?(help|do (it|the trick)|work (well|nicely)|be (useful|handy|enough|fine|good|great))|",
        r"should be (good|ready) to (go|merge)|merge( it)?,? please)\b",
    ));
    harmless.replace_all(&words, " ").into_owned()
}

/// Whether the comment has a word that requests, or a sentence that begins as an order.
pub fn asks_for_change(body: &str) -> bool {
    let words = own_words(body);
    let request = pattern!(concat!(
        r"(?i)```suggestion|\b(please|pls|should|shouldn't|must|needs?|ought|has to|have to|",
        r"instead|missing|wrong|incorrect|broken|typo|nit|(can|could|would|will) (you|we)|",
        r"(can|could) (this|it|that) be|why not|let's|how about|i'd (prefer|rather|like)|",
        r"i would (prefer|rather|like)|would be (better|nice|good|great)|suggest|",
        r"doesn't (work|handle)|does not (work|handle)|fails|crashes|breaks)\b",
    ));
    let order = pattern!(concat!(
        r"(?im)(^|[.!?:;,]\s+|\b(but|and|also|just|maybe|now)\s+)[-*\s]*(@\S+\s+)?(add|avoid|",
        r"call|change|check|consider|convert|cover|delete|document|don't|do not|drop|ensure|",
        r"escape|extract|fix|handle|include|inline|keep|make|move|put|quote|refactor|remove|",
        r"rename|replace|return|revert|rewrite|simplify|sort|spell|split|support|update|use|",
        r"validate|wrap|write)\s",
    ));
    request.is_match(&words) || order.is_match(&words)
}

/// Whether the comment only thanks, praises or agrees, or has no words at all.
pub fn is_courtesy(body: &str) -> bool {
    let words = own_words(body);
    // A word such as "done" or "OK" is agreement only where it stands alone.
    let praise = pattern!(concat!(
        r"(?i)\b(thanks?|thx|ty|cheers|lgtm|nice(ly)?|great|neat|excellent|awesome|cool|clever|",
        r"elegant|love|lovely|like (this|it|that)|well done|makes sense|ship it|got it|",
        r"(looks?|sounds|seems) (good|fine|ok|right)|good (catch|idea|job|work|call|point))\b|",
        r"^\W*((this|that|it)( i|')s |all |very |i )?(good|perfect|approved?|agreed?|ok|okay|fine|done|",
        r"resolved|fixed)( now)?\s*([.,!]|$)",
    ));
    let reservation = pattern!(r"(?i)\?|\b(but|however|though|although|except|not|isn't)\b");
    let has_no_words = !pattern!(r":[\w+-]+:")
        .replace_all(&words, "")
        .contains(char::is_alphabetic);
    has_no_words
        || (praise.is_match(&words) && !reservation.is_match(&words) && !asks_for_change(body))
}
