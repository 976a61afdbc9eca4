"""Patterns for the grammar of an English request. What its words mean is left to `matching`."""

import re
from typing import NamedTuple

from ...text.phrasing import without_article


def _one_of(words: str) -> str:
    return f"(?:{words.replace(', ', '|')})"


VERBS = _one_of(
    "make, turn, change, add, put, remove, take, get, give, replace, swap, switch, set, let, show, "
    "paint, erase, delete, lose, bring, have, stop, clear, cover, fill, move, crop, blur, sharpen, "
    "brighten, darken, lighten, straighten, dye, colou?r, recolou?r, convert, open, close, insert, "
    "place, dress, flip, rotate, write, increase, reduce, boost, whiten, smooth, fix, raise, "
    "lower, dodge, start, hand, lay, zoom, resize, shrink, enlarge, soften, clean, tidy, "
    "age, melt, thaw, restore, light"
)
DETERMINER = _one_of(
    "the, this, that, these, those, his, her, their, its, my, our, your, both, all"
)
_INDEFINITE = _one_of(r"an?, some, another, one, two, three, four, five, several, lots of, \d+")
_POLITENESS = re.compile(
    r"^(?:\W*(?:please|pls|plz|kindly|hey|hi|oops|thanks?(?: you)?|thx|cheers|"
    r"ok(?:ay)?|so|now|just|also|then|and|but|maybe|"
    r"(?:can|could|would|will) (?:you|u|we|i)(?: mind)?|(?:is it|would it be) possible to|"
    r"any chance(?: of| you could| we could)?|(?:i|we)(?:'?d| would)? (?:like|love|want|need) "
    r"(?:you )?to|let'?s|try(?: to| and)?|go ahead and)\b\W*)+"
    r"|(?:\W+(?:please|pls|plz|thanks|thank you|thx|cheers|ta|lol|haha|for me|too|as well|"
    r"if you can|(?:would|could|will|can) you))+\W*$|[\s.!?]+$",
    re.I,
)
_PREPOSITION = _one_of("on, in, at, by, next to, behind, over, above, under, beside, near, against")
_PLACED_THING = rf"{_INDEFINITE} .+ {_PREPOSITION} {DETERMINER} "
_CLAUSE_BREAK = re.compile(r"\s*[;,&+]\s*|[.!?]\s+|\s+(?:and|then|plus|but|while)\s+", re.I)
_UNBREAKABLE = re.compile(
    r'"[^"]*"|“[^”]*”|\d,\d|black (?:and|&) white|(?:instead of|in place of|where) [^,]*,', re.I
)
_MUST = r"(?:should|must|can|needs? to|ha(?:s|ve) (?:got )?to)"
_ERASE = _one_of(
    "take, get, cut, edit, clone, paint, photoshop, retouch, rub, wipe, airbrush, heal"
)
_REMOVALS = (
    r"(?:remov(?:e|ing)|delete|erase|(?:get(?:ting)? )?rid of|lose|ditch|eliminate|nix|zap|scrap|"
    r"no more|no|(?:i |we )?(?:don't|do not) (?:want|need)|(?:(?:\w+ ){0,4}?)without(?= the )|"
    rf"without|{_ERASE} (?:out|away|off)) (.+)",
    rf"(?:heal|spot) ({DETERMINER} .+ on .+)",
    rf"{_ERASE} (.+?) (?:away|out|off)(?: (?:of|from|the|his|her) .+)?",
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
    re.I,
)
_SIDE = _one_of(
    "left, right, middle, cent(?:re|er), front, back, foreground, background, top, bottom"
)
_SUBJECT_BY_POSITION = re.compile(
    rf"\b(?:the|that|this) (?:(?!the |on |in |into |an? )[\w-]+ ){{1,3}}?"
    rf"(?:on|at|to|in) (?:the )?(?:far |very )?{_SIDE}(?:[- ]hand)?(?: side)?\b(?! of)"
    rf"|\bthe (?:far )?(?:left|right|middle|nearest|farthest|furthest)(?:-?most|[- ]hand)? \w+",
    re.I,
)
_ANTECEDENT = re.compile(
    rf"\b(?:{DETERMINER}|an?) (?:\w+ ){{0,2}}?\w+"
    rf"(?= (?:is|are|was|were|looks?|{_PREPOSITION}|\w+ (?:{DETERMINER}|it|me))\b|$)",
    re.I,
)
_THE_PICTURE = re.compile(
    r"it|this|that|everything|(?:the|this|my) (?:whole )?(?:scene|photo\w*|picture|pic|image|shot|"
    r"place|weather|season|time.*|light\w*|colou?r.*|style|mood)",
    re.I,
)


class Swap(NamedTuple):
    """The noun phrases that a clause takes out and puts in, as typed. Either may be empty."""

    old: str = ""
    new: str = ""


def split_clauses(sentence: str) -> list[tuple[str, str]]:
    """Split at commas and conjunctions. Return each candidate clause after its separator."""
    masked = _UNBREAKABLE.sub(lambda part: "_" * len(part[0]), sentence)
    clauses, start, separator = [], 0, ""
    for cut in [*_CLAUSE_BREAK.finditer(masked), None]:
        if text := _strip_politeness(sentence[start : cut.start() if cut else None]):
            clauses.append((separator, text))
        start, separator = (cut.end(), cut[0]) if cut else (0, "")
    return clauses


def _strip_politeness(text: str) -> str:
    """Turn "would you mind adding a hat" into "add a hat"."""
    plain = _POLITENESS.sub("", text.strip())
    if re.search(r"\b(?:mind|of|try) \w+ing ", text, re.I):
        stem, ing, rest = plain.partition("ing ")
        verbs = (form for form in (stem, stem + "e", stem[:-1]) if re.fullmatch(VERBS, form))
        return next((f"{verb} {rest}" for verb in verbs if ing), plain)
    return plain


def parse_swap(clause: str) -> Swap:
    """Return what a clause replaces, removes or adds. The picture as a whole does not count."""
    if found := _first_match(_REPLACEMENTS, clause):
        return Swap() if _THE_PICTURE.fullmatch(found["old"]) else Swap(found["old"], found["new"])
    if found := _first_match(_REMOVALS, clause):
        return Swap() if _THE_PICTURE.fullmatch(found[1]) else Swap(old=found[1])
    return Swap(new=found[1]) if (found := _first_match(_ADDITIONS, clause)) else Swap()


def _first_match(patterns: tuple[str, ...], clause: str) -> re.Match[str] | None:
    return next(filter(None, (re.fullmatch(each, clause, re.I) for each in patterns)), None)


def has_verb(clause: str) -> bool:
    """Return whether the clause is an imperative, or says what should be so."""
    return bool(re.match(rf"{VERBS} |.* (?:should|must|needs? to) ", clause, re.I))


def has_object(clause: str) -> bool:
    """Return whether the clause does something to a particular thing, unlike "make it cold"."""
    return has_verb(clause) and not re.match(r"make it |light ", clause, re.I)


def places_thing(clause: str) -> bool:
    """Return whether the clause is a thing and its place, such as "stone bench by the wall"."""
    noun = rf"(?!{VERBS} )(?:(?!{DETERMINER} |it |him |them )\w+ ){{1,3}}"
    return bool(re.match(rf"{_PLACED_THING}|{noun}{_PREPOSITION} {DETERMINER} \w+$", clause, re.I))


def accompanying_thing(clause: str) -> str:
    """Return the thing after "with" in a clause such as "a sunny day with a lamb in the field"."""
    found = re.search(rf"\bwith ({_PLACED_THING}.+)", clause, re.I)
    return found[1] if found else ""


def resolve_removal(clause: str, previous: str) -> str:
    """After "that cone spoils the shot", turn "take it out" into "remove that cone". Else ""."""
    if _first_match(_REMOVALS, clause) and re.search(r"\b(?:it|him|her|them|they)\b", clause, re.I):
        found = _ANTECEDENT.search(previous)
        if found and not has_verb(previous) and not _THE_PICTURE.fullmatch(found[0]):
            return f"remove {found[0]}"
    return ""


def is_remark(clause: str) -> bool:
    """Return whether the clause only describes the picture, or asks to "make it match"."""
    state = rf"(?:{DETERMINER} (?:\w+ ){{1,2}}|it |he |she )(?:is|are|feels?|looks?|seems?) "
    return bool(re.match(rf"{state}|make (?:{_THE_PICTURE.pattern}) match$", clause, re.I))


def continues_place(clause: str, piece: str) -> bool:
    """Return whether a piece adds a place, as "roofs" does to "get the snow off the street"."""
    ends_in_place = re.search(rf"\b(?:{_PREPOSITION}|off|from) {DETERMINER} \w+$", clause, re.I)
    return bool(ends_in_place and re.fullmatch(r"\w+s", piece))


def is_noun_phrase(clause: str) -> bool:
    """Return whether the clause starts with a determiner, or is one plural noun."""
    return bool(re.match(rf"(?:{DETERMINER}|{_INDEFINITE}) |\w+s$", clause, re.I))


def noun_of(phrase: str) -> str:
    """Return a phrase's noun with its adjectives: "old dog" for "the old dog by the door"."""
    quantifier = rf"{DETERMINER}|{_INDEFINITE}|any|few|couple|pair|bit|touch|little(?= \w+$)|of"
    return _AFTER_A_NOUN.sub("", re.sub(rf"^(?:(?:{quantifier}) )+", "", phrase, flags=re.I))


def make_indefinite(phrase: str) -> str:
    """Turn "the old dog by the door" into "an old dog by the door", for a prompt."""
    noun, rest = noun_of(phrase), re.sub(rf"^(?:{DETERMINER} )+", "", phrase, flags=re.I)
    if rest == phrase or re.search(r"(?:[^su]s|people|men|children)$", noun):
        return rest
    return f"{'an' if rest[0].lower() in 'aeiou' else 'a'} {without_article(rest)}"


def subject_of(clause: str) -> str:
    """Return a subject that the clause picks out by position, such as "the man on the left"."""
    found = _SUBJECT_BY_POSITION.search(clause)
    return found[0].lower() if found else ""
