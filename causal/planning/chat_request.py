"""A request that any chat model can answer with a graph. Its reply is pasted back as it is."""

REQUEST = """\
Draft a small causal graph for editing a picture. Reply with one fenced block in this form:

```
# facts: time = day
# change: time = night
# scene: a photo of a city street
time: day "in daylight", night "at night"
night brings: a dark sky, glowing street lamps (usually), car headlights (70%)
night ends: sharp shadows
```

- The fourth line names the one thing that I change, with its values and the words for each.
- "brings" lists what would visibly follow from the change, and "ends" what would go. Give three \
to seven in all, as short noun phrases for an image prompt, with commas between them.
- A chance in brackets is usually, sometimes, rarely or a percentage. Leave it out for always.
- Do not list what stays the same, and do not write "no" or "not" in a phrase.
- The scene describes my picture, without anything that changes.

My picture and the edit that I want: """
