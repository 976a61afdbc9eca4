"""The shape of an English request: its clauses, and what each adds, removes or points at.

Only grammar is read here. What the words mean is for `matching`.
"""

import re
from typing import NamedTuple

from ...graph.names import without_article


def _any(words: str) -> str:
    return f"(?:{words.replace(', ', '|')})"


VERBS = _any(
    "make, turn, change, add, put, remove, take, get, give, replace, swap, switch, set, let, show, "
    "paint, erase, delete, lose, bring, have, stop, clear, cover, fill, move, crop, blur, sharpen, "
    "brighten, darken, lighten, straighten, dye, colou?r, recolou?r, convert, open, close, insert, "
    "place, dress, flip, rotate, write, increase, reduce, boost, whiten, smooth, fix, raise, "
    "lower, dodge, start, hand, lay, zoom, resize, shrink, enlarge, soften, clean, tidy, "
    "age, melt, thaw, restore, light"
)
DETERMINER = _any("the, this, that, these, those, his, her, their, its, my, our, your, both, all")
_INDEFINITE = _any(r"an?, some, another, one, two, three, four, five, several, lots of, \d+")
_POLITE = re.compile(
    r"^(?:\W*(?:please|pls|plz|kindly|hey|hi|oops|thanks?(?: you)?|thx|cheers|"
    r"ok(?:ay)?|so|now|just|also|then|and|but|maybe|"
    r"(?:can|could|would|will) (?:you|u|we|i)(?: mind)?|(?:is it|would it be) possible to|"
    r"any chance(?: of| you could| we could)?|(?:i|we)(?:'?d| would)? (?:like|love|want|need) "
    r"(?:you )?to|let'?s|try(?: to| and)?|go ahead and)\b\W*)+"
    r"|(?:\W+(?:please|pls|plz|thanks|thank you|thx|cheers|ta|lol|haha|for me|too|as well|"
    r"if you can|(?:would|could|will|can) you))+\W*$|[\s.!?]+$",
    re.IGNORECASE,
)
_WHERE = _any("on, in, at, by, next to, behind, over, above, under, beside, near, against")
_PLACED = rf"{_INDEFINITE} .+ {_WHERE} {DETERMINER} "
_JOINT = re.compile(r"\s*[;,&+]\s*|[.!?]\s+|\s+(?:and|then|plus|but|while)\s+", re.IGNORECASE)
_UNBROKEN = re.compile(
    r'"[^"]*"|“[^”]*”|\d,\d|black (?:and|&) white|(?:instead of|in place of|where) [^,]*,', re.I
)
_MUST = r"(?:should|must|can|needs? to|ha(?:s|ve) (?:got )?to)"
_RUB = _any("take, get, cut, edit, clone, paint, photoshop, retouch, rub, wipe, airbrush, heal")
_REMOVALS = (
    r"(?:remov(?:e|ing)|delete|erase|(?:get(?:ting)? )?rid of|lose|ditch|eliminate|nix|zap|scrap|"
    r"no more|no|(?:i |we )?(?:don't|do not) (?:want|need)|(?:(?:\w+ ){0,4}?)without(?= the )|"
    rf"without|{_RUB} (?:out|away|off)) (.+)",
    rf"(?:heal|spot) ({DETERMINER} .+ on .+)",
    rf"{_RUB} (.+?) (?:away|out|off)(?: (?:of|from|the|his|her) .+)?",
    rf"(?:make |(?:i|we) (?:want|need) )?(.+?) (?:{_MUST} )?(?:be )?"
    r"(?:disappear|vanish|go away|gone|removed|taken out|out of the (?:shot|frame|p\w+))"
    r"(?: from .+)?",
    rf"(.+?) (?:{_MUST} go|(?:shouldn't|should not) be (?:there|here|in .+))",
)
_ADDITIONS = (
    r"(?:add?(?:ing)?|insert|include|(?:throw|drop|paint|put|pop|comp|composite) in) (?:in )?(.+)",
    rf"(?:how|what) about ({_INDEFINITE} .+)",
    r"there (?:should|ought to|needs to|must|could) be (.+)",
    rf"({_INDEFINITE} .+) (?:would|'d|might) (?:be|look) \w+",
    r"(?:put|place|stick|pop|hang|lay|set|sit|stand|park|plant|lean|prop|rest|tie|perch|draw|drop|have|get|"
    r"(?:.+ )?(?:needs?|could use)|"
    rf"(?:i|we)(?:'?d| would)? (?:want|like|love)|(?:can|could) there be) ({_INDEFINITE} .+)",
    rf"(?:put|place|stick|pop|hang) (?!{DETERMINER} |it |him |them |every)(\w+(?: \w+)? [oi]n .+)",
    rf"(?:give|hand) (?:him|her|them|everyone|{DETERMINER} .+?) ({_INDEFINITE} .+|\w+s)",
    r".+? (?:wear|wearing|hold|holding|carry|carrying) (.+)",
    rf"(?:dress|put) (?:him|her|them|{DETERMINER} .+?) in ({_INDEFINITE} .+)",
)
_REPLACEMENTS = (
    r"(?:replace|swap|switch|exchange|trade)(?: out)? (?P<old>.+?)(?: out)? (?:with|for|by|to) "
    r"(?P<new>.+)",
    r"(?:turn|change|transform|convert|make) (?P<old>.+?) into (?P<new>.+)",
    r"change (?P<old>.+?) (?:to|for) (?P<new>an? .+|(?:\w+ ){0,2}\w+[^su]s)",
    r"(?:i|we)(?:'d| would) (?:rather (?:have|see)|prefer) (?P<new>.+?) (?:than|to|over) "
    r"(?P<old>.+)",
    r"substitute (?P<new>.+?) for (?P<old>.+)",
    r"(?:put |use |have |show |make it |i want )?(?P<new>.+?) "
    r"(?:instead of|in place of|rather than) (?P<old>.+)",
    r"(?:instead of|in place of|where) (?P<old>.+?)(?: is| are)?, (?:\w+ ){0,2}?"
    r"(?P<new>an? .+?)(?: instead)?",
    r"(?:put|place) (?P<new>an? .+) where (?P<old>.+?) (?:is|are)",
    r"(?:make )?(?P<old>(?:the|his|her|that) .+?) (?:should be |to be )?(?P<new>an? .+?) instead",
)
_AFTER_A_NOUN = re.compile(
    r" (?:on|in|into|onto|at|to|from|off|behind|next|near|by|beside|between|under|over|above|below|"
    r"across|along|around|outside|inside|through|that|who|which|with|for|so|up|there|here|"
    r"(?!(?:ceil|build|paint|rail|lightn|sibl|duckl|even|morn|spr|earr|light|writ|cloth)ing)"
    r"\w{2,}ing)\b.*",
    re.IGNORECASE,
)
_SIDE = _any("left, right, middle, cent(?:re|er), front, back, foreground, background, top, bottom")
_POINTING = re.compile(
    rf"\b(?:the|that|this) (?:(?!the |on |in |into |an? )[\w-]+ ){{1,3}}?"
    rf"(?:on|at|to|in) (?:the )?(?:far |very )?{_SIDE}(?:[- ]hand)?(?: side)?\b(?! of)"
    rf"|\bthe (?:far )?(?:left|right|middle|nearest|farthest|furthest)(?:-?most|[- ]hand)? \w+",
    re.IGNORECASE,
)
_SPOKEN_OF = re.compile(
    rf"\b(?:{DETERMINER}|an?) (?:\w+ ){{0,2}}?\w+"
    rf"(?= (?:is|are|was|were|looks?|{_WHERE}|\w+ (?:{DETERMINER}|it|me))\b|$)",
    re.IGNORECASE,
)
_THE_PICTURE = re.compile(
    r"it|this|that|everything|(?:the|this|my) (?:whole )?(?:scene|photo\w*|picture|pic|image|shot|"
    r"place|weather|season|time.*|light\w*|colou?r.*|style|mood)",
    re.IGNORECASE,
)


class Nouns(NamedTuple):
    """What a clause takes out and what it puts in, as typed. Either may be empty."""

    old: str = ""
    new: str = ""


def bare(text: str) -> str:
    """Without the politeness around it: "would you mind adding a hat" gives "add a hat"."""
    plain = _POLITE.sub("", text.strip())
    if re.search(r"\b(?:mind|of|try) \w+ing ", text, re.IGNORECASE):
        stem, ing, rest = plain.partition("ing ")
        verbs = (form for form in (stem, stem + "e", stem[:-1]) if re.fullmatch(VERBS, form))
        return next((f"{verb} {rest}" for verb in verbs if ing), plain)
    return plain


def pieces(sentence: str) -> list[tuple[str, str]]:
    """What may be clauses, each with the text that joins it to the one before."""
    masked = _UNBROKEN.sub(lambda part: "_" * len(part[0]), sentence)
    found, start, joint = [], 0, ""
    for cut in [*_JOINT.finditer(masked), None]:
        if text := bare(sentence[start : cut.start() if cut else None]):
            found.append((joint, text))
        start, joint = (cut.end(), cut[0]) if cut else (0, "")
    return found


def has_a_verb(clause: str) -> bool:
    return bool(re.match(rf"{VERBS} |.* (?:should|must|needs? to) ", clause, re.IGNORECASE))


def has_an_object(clause: str) -> bool:
    """Whether it does something to a particular thing, unlike "make it cold"."""
    return has_a_verb(clause) and not re.match(r"make it |light ", clause, re.IGNORECASE)


def places_a_thing(clause: str) -> bool:
    """As "a few ducks on the pond" and "stone bench by the wall" do."""
    terse = (
        rf"(?!{VERBS} )(?:(?!{DETERMINER} |it |him |them )\w+ ){{1,3}}{_WHERE} {DETERMINER} \w+$"
    )
    return bool(re.match(f"{_PLACED}|{terse}", clause, re.IGNORECASE))


def thing_with(clause: str) -> str:
    """What "a sunny day with a lamb in the field" also adds."""
    found = re.search(rf"\bwith ({_PLACED}.+)", clause, re.IGNORECASE)
    return found[1] if found else ""


def referred_back(clause: str, before: str) -> str:
    """After "that cone spoils the shot", "take it out" gives "remove that cone"."""
    is_a_removal = any(re.fullmatch(each, clause, re.IGNORECASE) for each in _REMOVALS)
    if is_a_removal and re.search(r"\b(?:it|him|her|them|they)\b", clause, re.IGNORECASE):
        found = _SPOKEN_OF.search(before)
        if found and not has_a_verb(before) and not _THE_PICTURE.fullmatch(found[0]):
            return f"remove {found[0]}"
    return ""


def is_a_remark(clause: str) -> bool:
    """Whether it says how things are, or repeats that the picture should change."""
    state = rf"(?:{DETERMINER} (?:\w+ ){{1,2}}|it |he |she )(?:is|are|feels?|looks?|seems?) "
    return bool(re.match(rf"{state}|make (?:{_THE_PICTURE.pattern}) match$", clause, re.I))


def continues_a_place(clause: str, piece: str) -> bool:
    """As "roofs" does after "get the snow off the street"."""
    ends_in_one = re.search(rf"\b(?:{_WHERE}|off|from) {DETERMINER} \w+$", clause, re.IGNORECASE)
    return bool(ends_in_one and re.fullmatch(r"\w+s", piece))


def is_a_noun_phrase(clause: str) -> bool:
    return bool(re.match(rf"(?:{DETERMINER}|{_INDEFINITE}) |\w+s$", clause, re.IGNORECASE))


def frame_of(clause: str) -> Nouns:
    def first(patterns: tuple[str, ...]) -> re.Match[str] | None:
        return next(filter(None, (re.fullmatch(each, clause, re.I) for each in patterns)), None)

    if found := first(_REPLACEMENTS):
        return (
            Nouns() if _THE_PICTURE.fullmatch(found["old"]) else Nouns(found["old"], found["new"])
        )
    if found := first(_REMOVALS):
        return Nouns() if _THE_PICTURE.fullmatch(found[1]) else Nouns(old=found[1])
    return Nouns(new=found[1]) if (found := first(_ADDITIONS)) else Nouns()


def noun_of(phrase: str) -> str:
    """ "the old dog by the door" gives "old dog"."""
    lead = (
        rf"^(?:(?:{DETERMINER}|{_INDEFINITE}|any|few|couple|pair|bit|touch|little(?= \w+$)|of) )+"
    )
    return _AFTER_A_NOUN.sub("", re.sub(lead, "", phrase, flags=re.IGNORECASE))


def as_a_thing(phrase: str) -> str:
    """For a prompt: "the old dog by the door" gives "an old dog by the door"."""
    noun, rest = noun_of(phrase), re.sub(rf"^(?:{DETERMINER} )+", "", phrase, flags=re.IGNORECASE)
    if rest == phrase or re.search(r"(?:[^su]s|people|men|children)$", noun):
        return rest
    return f"{'an' if rest[0].lower() in 'aeiou' else 'a'} {without_article(rest)}"


def pointed_at(clause: str) -> str:
    """A subject that is picked out by where it is, such as "the man on the left"."""
    found = _POINTING.search(clause)
    return found[0].lower() if found else ""
