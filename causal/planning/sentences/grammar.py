"""Patterns for the plainest English requests. A clause that fits none is left as it was typed."""

import re
from typing import Literal, NamedTuple

from ...text.phrasing import indefinite_article, is_plural, without_article


def one_of(words: str) -> str:
    """Turn a list with commas into a group of a regular expression."""
    return f"(?:{words.replace(', ', '|')})"


VERBS = one_of(
    "make, turn, change, add, put, remove, take, get, give, replace, swap, switch, set, let, show, "
    "paint, erase, delete, lose, bring, have, stop, clear, cover, fill, move, crop, blur, sharpen, "
    "brighten, darken, lighten, straighten, dye, colou?r, recolou?r, convert, open, close, insert, "
    "place, dress, flip, rotate, write, increase, reduce, boost, whiten, smooth, fix, raise, "
    "lower, start, zoom, resize, shrink, enlarge, soften, clean, tidy, age, melt, thaw, restore, "
    "light, repair, retouch, extend, create, draw, apply, use, cut, hide, correct, enhance, improve"
)
DETERMINER = one_of("the, this, that, these, those, his, her, their, its, my, our, your, both, all")
INDEFINITE = one_of(r"an?, some, another, one, two, three, four, five, several, lots of, \d+")
PREPOSITION = one_of(
    "on, in, into, onto, at, to, from, off, behind, next to, near, by, beside, between, under, "
    "over, above, below, across, along, around, outside, inside, through, against, with, for"
)
THE_PICTURE = one_of(
    r"it, this, that, everything, this one, (?:the|this|my) (?:whole |entire )?(?:scene|photo\w*|"
    r"picture|pic|image|shot|place|view|weather|season|time(?: of \w+)?|lighting|style|mood)"
)
_POLITENESS = re.compile(
    r"^(?:\W*(?:please|pls|plz|kindly|hey|hi(?: there)?|thanks?(?: you)?(?: so much)?|thx|cheers|"
    r"ok(?:ay)?|so|now|just|also|then|and|but|maybe|(?:can|could|would|will) (?:you|u|we|i)|"
    r"(?:is it|would it be) possible to|(?:i|we)(?:'?d| would)? (?:like|love|want|need) "
    r"(?:you )?to|let'?s|try(?: to| and)?)\b\W*)+"
    r"|(?:\W+(?:please|pls|plz|thanks|thank you|thx|cheers|lol|for me|too|as well|if you can))+"
    r"\W*$|[\s.!?]+$",
    re.I,
)
_BREAK = re.compile(
    r"\s*[;,:&+\n()]\s*(?:(?:and|then|but) )?|[.!?]\s+|\s+(?:and|then|plus|but|while|[-–—])\s+|"
    r" (?=(?:without|with no|except|apart from|other than|keeping|leaving|preserving) )",
    re.I,
)
_UNBREAKABLE = re.compile(r'"[^"]*"|“[^”]*”|\d[,:]\d|black (?:and|&) white', re.I)
_CONSTRAINT = re.compile(
    r"n't\b|\b(?:no|not|non|none|nothing|never|neither|nor|zero|without|w/o|minus|except|only|"
    r"(?:do|does|ca|wo|should|is)nt|cannot|apart from|other than|aside from|besides|unless|"
    r"ke+p+\w*|kept|leav(?:e|ing)|stay\w*|remain\w*|retain\w*|preserv\w+|maintain\w*|protect\w*|"
    r"exclud\w+|ignor\w+|skip\w*|spar(?:e|ing)|hold|resist|refrain|short of|steer clear|free|"
    r"un(?:changed|touched|altered|affected)|intact|identical|alone|as(?:-| it )?[ ]?is|"
    r"off[- ]limits|hands off|(?<!^)(?<!^the )same|still (?:be|look|have|show)|rather not|"
    r"avoid\w*|as they are|nicht|kein\w*|ohne|sin|sans|pas|ne|niet|geen|zonder|não|sem|senza)\b",
    re.I,
)
_REMARK = re.compile(r"\b(?:is|are|was|were|ha[sd]|looks|seems|feels|shot|too)\b|'s\b", re.I)
_COMPLAINT = re.compile(
    r"\b(?:was|were|had|looks|seems|feels|shot|taken|took|too|it \w+ed)\b", re.I
)
_WISH = re.compile(
    rf"^{VERBS} |\b(?:should|must|needs?|has to|want\w*|[wc]ould|as if|as though|like|imagine)\b",
    re.I,
)
_BARE_DENIAL = re.compile(
    r"(?:with )?(?:no(?: more)?|without|avoid) ((?:(?!\w+ing )[\w-]+ ?){1,3})"
)
_SOFTENER = re.compile(
    r"\b(?:slight\w*|subtl\w+|gentl\w+|faint\w*|barely|somewhat|a (?:bit|little|touch|tad|hint)|"
    r"dusting|(?:\d|1[0-5]|two|three|five|ten|few|couple of) years)\b",
    re.I,
)
_UNCOUNTED = r"\b(?:teeth|feet|hair|skin|water|grass|paint|lipstick|make-?up|furniture|food|dust)$"
_SWITCH = one_of("turn, switch, flick, put")
_SHAPES: tuple[tuple["Verb", str], ...] = (
    (
        "replace",
        r"(?:replace|swap|switch|exchange)(?: out)? (?P<old>.+?)(?: out)? "
        r"(?:with|for|by) (?P<new>.+)",
    ),
    ("transform", r"(?:turn|change|transform|convert) (?P<old>.+?) (?:in)?to (?P<new>an? .+)"),
    ("switch off", rf"(?:{_SWITCH} (?:off|out)|extinguish|blow out) (?P<old>.+)"),
    ("switch off", rf"(?:{_SWITCH}|blow) (?P<old>.+?) (?:off|out)"),
    ("switch on", rf"(?:{_SWITCH} on|light) (?P<old>{DETERMINER} .+)"),
    ("switch on", rf"{_SWITCH} (?P<old>.+?) on"),
    ("remove", r"(?:remove|delete|erase|get rid of|lose|ditch|eliminate|no more) (?P<old>.+)"),
    ("remove", r"(?:take|edit|clone|paint|photoshop|retouch) (?:out|away) (?P<old>.+)"),
    ("remove", r"(?:take|get|edit|clone|paint) (?P<old>.+?) (?:away|out)(?: (?:of|from) .+)?"),
    ("remove", r"make (?P<old>.+?) (?:disappear|vanish|go away)"),
    ("remove", rf"(?P<old>{DETERMINER} .+?) (?:should|must|needs? to|ha(?:s|ve) to) go"),
    ("add", rf"(?:(?:it|this) needs|there should be) (?P<new>{INDEFINITE} .+)"),
    ("add", r"(?:add|insert|include|(?:put|paint|comp) in) (?:in )?(?P<new>.+)"),
    ("add", rf"(?:put|place|stick|hang|lay|stand|park|plant|mount) (?P<new>{INDEFINITE} .+)"),
    ("add", rf"give (?:him|her|them|me|{DETERMINER} .+?) (?P<new>{INDEFINITE} .+|\w+s)"),
    ("move", rf"(?:move|shift|slide|reposition) (?:up |down )?(?P<old>{DETERMINER} .+)"),
)
_AFTER_A_NOUN = re.compile(
    rf" (?:{PREPOSITION}|that|who|which|so|up|down|out|back|away|closer|nearer|further|"
    r"slightly|there|here|left$|right$|an?|\d+|two|three|asleep|"
    r"(?!(?:ceil|build|paint|rail|lightn|sibl|duckl|even|morn|spr|earr|light|writ|cloth|magnify|"
    r"awn|danc|din|park|shopp|runn|swimm)ing)\w{2,}ing)\b.*",
    re.I,
)
_QUANTIFIER = re.compile(
    rf"^(?:(?:{DETERMINER}|{INDEFINITE}|any|every|few|couple|pair|bit|touch|little(?= \w+$)|of) )+",
    re.I,
)
_SIDE = one_of(
    "left, right, middle, cent(?:re|er), front, back, foreground, background, top, bottom"
)
_SUBJECT_BY_POSITION = re.compile(
    rf"\b(?:the|that|this) (?:(?!the |on |in |into |an? )[\w-]+ ){{1,3}}?"
    rf"(?:on|at|in) (?:the )?(?:far |very )?{_SIDE}(?:[- ]hand)?(?: side)?\b(?! of)"
    rf"|\bthe (?:far )?(?:left|right|middle|nearest|farthest|furthest)(?:-?most|[- ]hand)? "
    r"(?!of )\w+",
    re.I,
)

Verb = Literal["add", "remove", "replace", "transform", "move", "switch on", "switch off"]


class Clause(NamedTuple):
    """A part of a sentence. A constraint keeps, forbids or denies, and a remark only describes."""

    kind: Literal["request", "constraint", "remark"]
    text: str


class Action(NamedTuple):
    """What a clause does, with the noun phrases for what is there and what is to come."""

    verb: Verb
    old: str = ""
    new: str = ""


def split_clauses(sentence: str) -> list[Clause]:
    """Split at punctuation and conjunctions. A piece with no verb goes on from the one before."""
    sentence = sentence.replace("’", "'")
    masked = _UNBREAKABLE.sub(lambda part: "_" * len(part[0]), sentence)
    clauses: list[Clause] = []
    start, joint = 0, ""
    for cut in [*_BREAK.finditer(masked), None]:
        piece = slice(start, cut.start() if cut else None)
        if text := _POLITENESS.sub("", " ".join(sentence[piece].split())):
            last = clauses[-1] if clauses and not re.search(r"[.!?\n]", joint) else None
            clauses.append(_read_piece(text, masked[piece].strip(), joint.lower(), last))
        start, joint = (cut.end(), cut[0]) if cut else (0, "")
    if len(clauses) == 1 and (thing := denied_thing(clauses[0].text)):
        return [Clause("request", f"remove {thing}")]
    if len(clauses) == 1 and clauses[0].kind == "remark" and not _COMPLAINT.search(sentence):
        return [clauses[0]._replace(kind="request")]  # Alone, "the tide has gone out" is a wish.
    return clauses


def _read_piece(text: str, unquoted: str, joint: str, last: Clause | None) -> Clause:
    if _CONSTRAINT.search(unquoted):
        return Clause("constraint", text)
    if re.match(r"(?:shot|taken|took|it \w+ed) ", text, re.I):
        return Clause("remark", text)
    if has_verb(text):
        # In "don't add rain and make it dark", the denial may cover both.
        is_denied = last and last.kind == "constraint" and joint == " and " and "n't" in last.text
        return Clause("constraint" if is_denied else "request", text)
    if last and (last.kind == "constraint" or ("but" in joint and has_verb(last.text))):
        return Clause("constraint", text)
    if (_REMARK.search(unquoted) and not _WISH.search(text)) or (last and last.kind == "remark"):
        return Clause("request" if _WISH.search(text) else "remark", text)
    return Clause("request", _with_verb_of(last.text, text) if last else text)


def _with_verb_of(before: str, piece: str) -> str:
    """Give "the cat" the verb of "remove the dog", unless it may only go on with a place."""
    action, is_definite = parse_action(before), re.match(rf"{DETERMINER} ", piece, re.I)
    if action and action.verb == "add":
        return f"add {piece}" if re.match(rf"{INDEFINITE} ", piece, re.I) else piece
    if action and action.verb == "remove" and not re.match(rf"{INDEFINITE} ", piece, re.I):
        return piece if re.search(r" (?:between|with) ", action.old) else f"remove {piece}"
    return f"make {piece}" if is_definite and before.lower().startswith("make ") else piece


def denied_thing(clause: str) -> str:
    """Return the thing in "no umbrellas" or "without the garnish". Other clauses give ""."""
    found = _BARE_DENIAL.fullmatch(clause.lower())
    return found[1] if found else ""


def parse_action(clause: str) -> Action | None:
    """Return what a clause does to a thing. The picture as a whole is none."""
    for verb, shape in _SHAPES:
        if found := re.fullmatch(shape, clause, re.I):
            action = Action(verb, **found.groupdict())
            return None if re.fullmatch(THE_PICTURE, action.old, re.I) else action
    return None


def has_verb(clause: str) -> bool:
    """Return whether the clause is an imperative, or says what should be so."""
    with_object = rf"(?!{PREPOSITION} |{DETERMINER} )\w+ (?:{DETERMINER}|it|him|them|out|up|an?)\b"
    is_imperative = re.match(rf"{VERBS} |{with_object}", clause, re.I)
    return bool(is_imperative or re.match(r".* (?:should|must|needs? to) ", clause, re.I))


def noun_of(phrase: str) -> str:
    """Return a phrase's noun with its adjectives: "old dog" for "the old dog by the door"."""
    return _AFTER_A_NOUN.sub("", _QUANTIFIER.sub("", phrase))


def is_softened(clause: str) -> bool:
    """Return whether the clause asks for only a little, which may not bring the usual effects."""
    return bool(_SOFTENER.search(clause))


def make_indefinite(phrase: str) -> str:
    """Turn "the old dog by the door" into "an old dog by the door", for a prompt."""
    rest = re.sub(rf"^(?:{DETERMINER} )+", "", phrase, flags=re.I)
    head = noun_of(phrase).partition(" of ")[0]
    if rest == phrase or is_plural(head) or re.search(_UNCOUNTED, head, re.I):
        return rest
    return f"{indefinite_article(rest)} {without_article(rest)}"


def subject_of(clause: str) -> str:
    """Return a subject that the clause picks out by position, such as "the man on the left"."""
    found = _SUBJECT_BY_POSITION.search(clause)
    return found[0].lower() if found else ""
