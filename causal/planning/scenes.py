"""Ready-made scenes: the two embedded worlds, Pan and Bareinboim's four, and everyday edits.

This one catalogue serves the presets, the docs and the tests.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from .library import GUESSES, LIBRARY


@dataclass(frozen=True)
class Scene:
    graph: str
    facts: str
    change: str
    scene: str
    """The text that both prompts share."""


_DIGITS = """\
digit <-> ink    # small digits tend to be green, but neither causes the other
ink -> bar_color, bar_width
digit -> bar_width

digit: 0 "digit 0", 1 "digit 1", 2 "digit 2", 3 "digit 3", 4 "digit 4", \
5 "digit 5", 6 "digit 6", 7 "digit 7", 8 "digit 8", 9 "digit 9"
ink: red "red ink", green "green ink"
bar_color: red "red bar", green "green bar"
bar_width: thin "thin bar", thick "thick bar"

bar_color = red: 60% if ink = red
bar_color = red: 40% if ink = green
bar_width = thick: 10% if ink = red, digit = 0 or 1 or 2 or 3 or 4
bar_width = thick: 75% if ink = red, digit = 5 or 6 or 7 or 8 or 9
bar_width = thick: 90% if ink = green, digit = 0 or 1 or 2 or 3 or 4
bar_width = thick: 25% if ink = green, digit = 5 or 6 or 7 or 8 or 9
"""

_GARDEN = """\
weather -> umbrella
age -> umbrella
age <-> weather    # they go together, and neither causes the other

weather: sunny "a sunny day", rainy "a rainy day"
age: old "an old lady", young "a young lady"
umbrella: no "", yes "holding an umbrella"

umbrella = yes: 8% if weather = sunny, age = old
umbrella = yes: 2% if weather = sunny, age = young
umbrella = yes: 72% if weather = rainy, age = old
umbrella = yes: 18% if weather = rainy, age = young
"""

_WEATHER = """\
weather -> umbrella, shadows
age -> umbrella
age <-> weather    # they go together, and neither causes the other
place
pose

weather: sunny "on a sunny day", rainy "on a rainy day"
age: old "an old lady", young "a young lady"
place: garden "in a garden", street "in a street"
umbrella: no "", yes "holding an umbrella"
shadows: sharp "sharp shadows", soft "soft diffuse light"

# The paper's chances.
umbrella = yes: 8% if weather = sunny, age = old
umbrella = yes: 2% if weather = sunny, age = young
umbrella = yes: 72% if weather = rainy, age = old
umbrella = yes: 18% if weather = rainy, age = young

# Our own guesses.
shadows = sharp: usually if weather = sunny
shadows = soft if weather = rainy
"""

_SEASON = """\
season -> clothing, leaves
person
pose

season: summer "in summer", fall "in the fall"
clothing: light "wearing a t-shirt", warm "wearing a warm jacket"
leaves: green "green leaves", golden "red and golden leaves"

# Our own guesses: the paper gives no chances for this scene.
clothing = warm: rarely if season = summer
clothing = warm: usually if season = fall
leaves = green if season = summer
leaves = golden: usually if season = fall
"""

_STORE = """\
place -> grocery bag, overhead
person
pose

place: store "in a grocery store", garden "in a garden"
grocery bag: no "", yes "carrying a grocery bag"
overhead: ceiling "under ceiling lights", sky "under the open sky"

# Our own guesses: the paper gives no chances for this scene.
grocery bag = yes: usually if place = store
grocery bag = yes: rarely if place = garden
overhead = ceiling if place = store
overhead = sky if place = garden
"""

_SPORT = """\
place -> sport, surroundings
sport -> gear
position
gesture

place: snow "in the snow", sea "in the sea"
sport: skiing, surfing
gear: ski suit "in a ski suit on skis", wetsuit "in a wetsuit on a surfboard", \
swimwear "in swimwear on a surfboard"
surroundings: mountains "snowy mountains", waves "breaking waves"

# Our own guesses: the paper gives no chances for this scene.
gear = ski suit if sport = skiing
gear = wetsuit: 60% if sport = surfing
gear = swimwear: 40% if sport = surfing
surroundings = mountains if place = snow
surroundings = waves if place = sea
"""

SCENES: Mapping[str, Scene] = {
    "digits": Scene(
        _DIGITS,
        facts="digit = 1, ink = red, bar_color = red, bar_width = thin",
        change="digit = 7",
        scene="",
    ),
    "sunny to rainy": Scene(
        _WEATHER,
        facts="weather = sunny, age = old, place = garden, umbrella = no",
        change="weather = rainy",
        scene="a photo of {age} standing {place} {weather}",
    ),
    "summer to fall": Scene(
        _SEASON,
        facts="season = summer, clothing = light, leaves = green",
        change="season = fall",
        scene="a photo of a person standing in a forest {season}",
    ),
    "store to garden": Scene(
        _STORE,
        facts="place = store, grocery bag = yes, overhead = ceiling",
        change="place = garden",
        scene="a photo of a lady standing {place}",
    ),
    "skiing to surfing": Scene(
        _SPORT,
        facts="place = snow, sport = skiing, gear = ski suit, surroundings = mountains",
        change="place = sea, sport = surfing",
        scene="a photo of a person {sport} {place}",
    ),
    "garden": Scene(
        _GARDEN,
        facts="weather = sunny, age = old, umbrella = no",
        change="weather = rainy",
        scene="",
    ),
    **{
        name: Scene(GUESSES + graph, facts, change, scene="a photo")
        for name, (facts, change, graph) in LIBRARY.items()
    },
}
