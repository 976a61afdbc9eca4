"""Random gestures for the diagram editor, and what each should leave in its view."""

NAMES = ["fog", "a red hat", "wind speed", "ends", "x # y", "night", "<b>é</b>", "if", "90%", "yes"]


def random_gesture(rng, factors):
    name, arrow = rng.choice(NAMES), rng.choice(["->", "->", "<->"])
    if len(factors) < 2:
        return {"kind": "add", "name": name}
    factor, other = rng.sample(list(factors.values()), 2)
    value = rng.choice(factor["values"])["name"]
    choices = [
        {"kind": "add", "name": name},
        {"kind": "add", "name": name, "other": other["name"], "arrow": arrow},
        {"kind": "rename", "name": name},
        {"kind": "delete"},
        {"kind": "join", "arrow": arrow, "other": other["name"]},
        {"kind": "hide"},
        {"kind": "add_value", "name": name},
        {"kind": "replace_value", "value": value, "name": name},
        {"kind": "words", "value": value, "words": rng.choice(["", 'a "big" one, #1'])},
        {"kind": "words", "value": value, "negative": "blur"},
        {"kind": "now", "value": value},
        {"kind": "change_to", "value": value},
    ]
    if len(factor["values"]) > 2:
        choices.append({"kind": "replace_value", "value": value})
    for cause in factor["causes"][:1]:
        choices.append({"kind": "unjoin", "factor": cause, "arrow": "->", "other": factor["name"]})
    for percent in ("", "0", "35", "100") if factor["chances"] else ():
        rule = rng.choice(factor["chances"])["rule"]
        choices.append({"kind": "chance", "rule": rule, "percent": percent})
    gesture = {"factor": factor["name"]} | rng.choice(choices)
    return gesture | {"was_hidden": factor["hidden"]}


def shows(factors, gesture):
    kind, factor = gesture["kind"], factors.get(gesture.get("factor"))
    if kind in ("add", "rename"):
        return gesture["name"] in factors
    if kind == "delete":
        return factor is None
    if kind in ("join", "unjoin"):
        ends = factors[gesture["other"]]["causes" if gesture["arrow"] == "->" else "partners"]
        return (factor["name"] in ends) == (kind == "join")
    if kind == "hide":
        return factor["hidden"] != gesture["was_hidden"]
    if kind in ("now", "change_to"):
        return factor["now" if kind == "now" else "to"] == gesture["value"]
    if kind == "chance":
        percents = {row["rule"]: row["percent"] for row in factor["chances"]}
        return percents.get(gesture["rule"]) == (
            int(gesture["percent"]) if gesture["percent"] else None
        )
    values = {value["name"]: value for value in factor["values"]}
    if kind == "words":
        key = "negative" if "negative" in gesture else "words"
        shown = values[gesture["value"]]
        # Words must stand before `say`, so there the usual ones are written out.
        return shown[key] == gesture[key] or (not gesture[key] and shown[key] == shown["usual"])
    return gesture["name"] in values if "name" in gesture else gesture["value"] not in values
