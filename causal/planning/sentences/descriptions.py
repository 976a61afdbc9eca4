"""Turns a plain request into descriptions of the picture before and after it.

SDXL draws what a prompt describes, and cannot follow an instruction. So "whiten his teeth" becomes
"teeth" and "white teeth". A request that cannot be turned so gets no words at all.
"""

import re
from typing import NamedTuple

from ...text.phrasing import fold, indefinite_article
from . import grammar
from .constraints import aspects_of, content_stems

_RESULT_PAIRS = (
    "whiten:white, brighten:bright, lighten:light, darken:dark, sharpen:sharp, blur:blurred, "
    "straighten:straight, smooth:smooth, soften:soft, open:open, close:closed, shorten:short, "
    "lengthen:long, enlarge:large, shrink:small, thicken:thick, tidy:tidy, restore:restored, "
    "crack:cracked, break:broken, dent:dented, burn:burnt, freeze:frozen, melt:melted, dry:dry, "
    "wet:wet, empty:empty, raise:raised, lower:lowered, dim:dim, curl:curly, age:aged, "
    "colourise:colour"
)
_RESULTS = dict(pair.split(":") for pair in _RESULT_PAIRS.split(", "))  # What a verb leaves.
_THING = rf"(?P<thing>{grammar.DETERMINER} .+?)"
_DEGREE = r"(?:(?:a (?:bit|little|lot|touch)|much|more|less|very|slightly) )*"
_SHADE = grammar.one_of(
    "dark, light, pale, bright, deep, matte, glossy, pure, burnt, navy, sky, royal, baby, hot, "
    r"midnight, forest, olive, sage, lime, mint, emerald, charcoal, slate, neon, \w+(?= colou?red)"
)
_GESTURE = re.compile(r"^(smil|laugh|frown|wink|wav|jump|stand|sleep|kneel|danc|blush)e?\b")
_SHAPES = (
    rf"(?:make|have) {grammar.THE_PICTURE} (?:look |feel |seem )?(?:like |into )?(?P<new>.+)",
    rf"(?:turn|change|convert|transform) {grammar.THE_PICTURE} (?:from .+ )?(?:in)?to (?P<new>.+)",
    rf"give {grammar.THE_PICTURE} (?P<new>.+)",
    r"(?:make|have) (?:him|them|me|us|her(?= look | seem | \w+$)) (?:look |seem )?(?:like )?"
    r"(?P<new>.+)",
    r"(?:put|dress) (?:him|her|them|me) in (?P<new>.+)",
    rf"(?:change|turn|convert|(?:re)?colou?r|paint|dye|make) (?:the colou?r (?:of )?)?{_THING}"
    r"(?: from (?P<old>.+))? (?:to|into|out of|look like|look|seem) (?P<quality>.+)",
    rf"(?P<verb>cover|fill) {_THING} (?P<quality>(?:in|with) .+)",
    rf"(?:put|place|show|see) {_THING} (?P<quality>{grammar.PREPOSITION} .+)",
    rf"(?:show|have) {_THING} (?P<quality>\w+ing\b.*)",
    rf"(?:i|we)(?:'d| would)? (?:want|need|like) (?P<new>{grammar.INDEFINITE} .+)",
    rf"{_THING} (?:should|must|needs? to) (?:be|look) (?P<quality>.+)",
    rf"(?:make|turn|(?:re)?colou?r|paint|dye) {_THING} (?P<quality>{_DEGREE}(?:{_SHADE} )?[\w-]+)",
    rf"(?P<verb>{'|'.join(_RESULTS)}) (?:up |out )?(?P<thing>.+?)(?: up)?(?: {_DEGREE[:-3]}))?",
)
_JOINT = rf"(?:{grammar.PREPOSITION}|and|while|during|of)\b"
_PHRASE_START = re.compile(rf",| (?={_JOINT})(?!of )")
_CAPTION_START = re.compile(
    r"^(?:in (?:this|the) \w+,? )?(?:(?:the|this) \w+ (?:shows|depicts|is) |(?:we|i) can see |"
    r"there (?:is|are) )?",
    re.I,
)
_OF_THE_PICTURE = re.compile(r" (?:in|from|of) (?:the|this) (?:image|scene|photo|picture)\b", re.I)
_LOOSE_END = re.compile(
    r"^(?:up|off|out|down)\b|\b(?:up|off|out|her|his|the|for|(?:every)?one|of|to)$", re.I
)
_PROPERTY = re.compile(r"'s(?: \w+)? (?:colou?r|paint)$| colou?r$", re.I)
_NOT_A_DESCRIPTION = re.compile(
    r"\b(?:make|turn|change|add|put|remove|take|gets?|give|replace|let|say|read|look at|i|we|you|"
    r"it|s?he|me|us|my|our|should|must|needs?|want|mind|please|what|how|why|can|is|are|was|has|"
    r"been|so)\b|[^\x00-\u024f]|[{}]",
    re.I,
)


class Description(NamedTuple):
    """Words for the source prompt and for the target prompt. Both are empty if none were found."""

    before: str = ""
    after: str = ""
    thing: str = ""  # The noun phrase of what is altered, if the request names it.


def describe(clause: str) -> Description:
    """Return what a picture shows before and after a plain request."""
    clause = without_the_picture(clause)
    for shape in _SHAPES:
        if found := re.fullmatch(shape, clause, re.I):
            description = _from_parts(**found.groupdict(default=""))
            is_clean = not _NOT_A_DESCRIPTION.search(f"{description.before} {description.after}")
            is_clean &= not any(map(_LOOSE_END.search, found.groupdict(default="").values()))
            return description if is_clean else Description()
    # Any word may be a verb, as in "drizzle honey over the pancakes", but an article or a plural.
    is_a_request = grammar.has_verb(clause) or (
        re.search(rf"\b(?:{grammar.DETERMINER}|some)\b", clause, re.I)
        and not re.match(r"an? |\w+[^s]s |same ", clause, re.I)
    )
    return Description("", "" if is_a_request or _NOT_A_DESCRIPTION.search(clause) else clause)


def caption_without(caption: str, words: str, is_relit: bool) -> str:
    """Return a caption without the phrases that have any of these words, for both prompts to share.

    If the picture `is_relit`, whatever the caption says of the light or the weather goes too.
    """
    caption = _CAPTION_START.sub("", re.sub(r"[{}()<>|]", "", caption.strip().rstrip(".")))
    changing, kept = content_stems(words), []
    for phrase in _PHRASE_START.split(caption):
        stems = content_stems(phrase)
        is_of_light = is_relit and aspects_of(stems) & {"light", "sky", "weather", "time"}
        kept += [] if stems & changing or is_of_light else [phrase.strip()]
    text = re.sub(rf"^(?:(?:{_JOINT}|\w+ing|is|are) ?)+\b", "", " ".join(filter(None, kept)))
    return re.sub(r" (?:is|are) ", " ", text[:1].lower() + text[1:]).strip()


def without_the_picture(phrase: str) -> str:
    """Drop "from the image" and the like, which a prompt has no use for."""
    return _OF_THE_PICTURE.sub("", phrase)


def _from_parts(
    thing: str = "", quality: str = "", verb: str = "", old: str = "", new: str = ""
) -> Description:
    if new or re.fullmatch(grammar.THE_PICTURE, thing, re.I):
        return Description("", new or quality or _RESULTS[verb.lower()])
    thing = _PROPERTY.sub("", thing)
    noun = re.sub(r"'s\b", "", grammar.noun_of(thing))
    quality = (
        f"{verb.lower()}ed {quality}" if verb and quality else quality or _RESULTS[verb.lower()]
    )
    quality = _GESTURE.sub(r"\1ing", re.sub(r"^an? ", "", re.sub(r"^sit$", "sitting", quality)))
    before = grammar.make_indefinite(f"the {old} {noun}".replace("  ", " "))
    if _is_colour(quality):  # The red car that is to be blue is red no more.
        noun = " ".join(word for word in noun.split() if not _is_colour(word)) or noun
    is_adjective = len(quality.split()) <= 3 and not re.search(
        rf"\b{grammar.PREPOSITION}\b", quality
    )
    after = f"{quality} {noun}" if is_adjective else f"{noun} {quality}"
    has_article = re.match(r"an? ", before)
    return Description(
        before, f"{indefinite_article(after)} {after}" if has_article else after, thing
    )


def _is_colour(words: str) -> bool:
    return "colour" in aspects_of(content_stems(fold(words)))
