"""The artist's own question for a judge, in the graph's text."""

from pathlib import Path

from causal.diagram_editor.document import Document
from causal.diagram_editor.gestures import apply_gesture
from causal.graph import read_graph, to_text

KEPT = Path(__file__).parents[1] / "data" / "compatibility" / "questions.graph"


def questions(text):
    return {name: dict(f.questions) for name, f in read_graph(text).factors.items() if f.questions}


def test_questions_are_read_in_both_forms_and_written_back():
    text = KEPT.read_text(encoding="utf-8")
    assert questions(text) == {
        "age": {"old": "Is the woman on the left old?"},
        "weather": {"rainy": "Is it raining?"},
        "an umbrella": {"yes": "Is her umbrella open?"},
    }
    assert read_graph(text).factors["weather"].negatives == {"rainy": "sunshine"}
    assert questions(to_text(read_graph(text))) == questions(text)


def test_a_value_may_still_end_in_ask():
    factor = read_graph('deed: to ask "asking a favour", to give').factors["deed"]
    assert (factor.words("to ask"), factor.questions) == ("asking a favour", {})


def test_gestures_set_a_question_and_keep_it_with_its_value():
    document = Document("age: old, young  # hers\n")
    asked = {"kind": "words", "factor": "age", "value": "old", "question": "Is she old"}
    renamed = {"kind": "replace_value", "factor": "age", "value": "old", "name": "elderly"}
    document = apply_gesture(apply_gesture(document, asked), renamed)
    assert document.graph == 'age: elderly ask "Is she old?", young  # hers\n'
