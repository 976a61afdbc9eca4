"""Everyday edits, in the short form. None names a subject, so each fits any picture."""

from collections.abc import Mapping

GUESSES = "# The chances are guesses. Change them to suit your picture.\n"

LIBRARY: Mapping[str, tuple[str, str, str]] = {
    # name: facts, change, graph
    "day to night": (
        "time = day",
        "time = night",
        """\
time: day "in daylight", night "at night"
night brings: darkness, glowing lights (usually), moonlight (40%)
night ends: sunlight, sharp shadows
""",
    ),
    "golden hour": (
        "time = midday",
        "time = sunset",
        """\
time: midday "at midday", sunset "at sunset"
sunset brings: warm golden light, long shadows (usually), lens flare (30%)
sunset ends: harsh overhead light
""",
    ),
    "rain": (
        "weather = dry",
        "weather = rainy",
        """\
weather: dry "on a dry day", rainy "on a rainy day"
rainy brings: wet surfaces, falling raindrops (usually), puddles (70%), mist (20%)
rainy ends: sharp shadows, bright sunshine
""",
    ),
    "snow": (
        "weather = mild",
        "weather = snowy",
        """\
weather: mild "on a mild day", snowy "on a snowy day"
snowy brings: a layer of snow, falling snowflakes (70%), icicles (30%)
snowy ends: green foliage
""",
    ),
    "fog": (
        "weather = clear",
        "weather = foggy",
        """\
weather: clear "on a clear day", foggy "on a foggy day"
foggy brings: a hazy background, muted colors (usually), dew drops (30%)
foggy ends: sharp shadows
""",
    ),
    "wind": (
        "weather = calm",
        "weather = windy",
        """\
weather: calm "on a calm day", windy "on a very windy day"
windy brings: a windswept look, flying leaves (60%), blowing dust (30%)
""",
    ),
    "seasons": (
        "season = summer",
        "season = autumn",
        """\
season: spring "in spring", summer "in summer", autumn "in autumn", winter "in winter"
spring brings: blossom (usually)
spring or summer brings: green foliage
autumn brings: red and golden foliage, fallen leaves (usually)
winter brings: bare branches, frost (70%)
autumn or winter ends: green foliage
season != spring ends: blossom
season != autumn ends: red and golden foliage, fallen leaves
season != winter ends: bare branches, frost
""",
    ),
    "growing older": (
        "age = young",
        "age = old",
        """\
age: young "young", old "elderly"
old brings: wrinkles, grey hair (usually), age spots (40%)
old ends: smooth skin
""",
    ),
    "cold to hot": (
        "temperature = cold",
        "temperature = hot",
        """\
temperature: cold "ice cold", hot "piping hot"
hot brings: rising steam, shimmering air (30%)
hot ends: ice, frost, condensation
""",
    ),
    "hot to cold": (
        "temperature = warm",
        "temperature = freezing",
        """\
temperature: warm "warm", freezing "freezing cold"
freezing brings: frost, a cold blue tint (70%), icicles (40%)
freezing ends: steam
""",
    ),
    "after a party": (
        "time = before",
        "time = after",
        """\
time: before "on an ordinary morning", after "on the morning after a party"
after brings: scattered confetti (usually), empty bottles (80%), sagging balloons (60%)
after ends: tidy surfaces
""",
    ),
    "lamp switched on": (
        "lamp = off",
        "lamp = on",
        """\
lamp: off "an unlit lamp", on "a glowing lamp"
lamp = on brings: a pool of warm light, soft cast shadows (usually)
lamp = on ends: gloom
""",
    ),
    "decay": (
        "condition = new",
        "condition = abandoned",
        """\
condition: new "well kept", abandoned "long abandoned"
abandoned brings: dust and grime, cracks (80%), rust (60%), moss (50%), cobwebs (30%)
abandoned ends: shiny surfaces
""",
    ),
    "after a fire": (
        "time = before",
        "time = after",
        """\
time: before "on an ordinary day", after "on the day after a fire"
after brings: black scorch marks, ash (usually), wisps of smoke (50%), glowing embers (20%)
after ends: bright colors
""",
    ),
    "under water": (
        "place = land",
        "place = water",
        """\
place: land "on dry land", water "under water"
water brings: a blue-green tint, rippling light (usually), bubbles (70%), small fish (30%)
water ends: sharp shadows
""",
    ),
}
