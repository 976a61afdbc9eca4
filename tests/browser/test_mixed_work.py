"""A seeded mix of all that an artist does, done quickly and over a slow connection."""

import random

from playwright.sync_api import expect

from support.viewer import PLAN, cards, small_demo

SLOWEST_MS = 250
LOADER = "CausalDemoLoader"


class Work:
    """Does things, and keeps its own record of what they should have left."""

    def __init__(self, artist, seed):
        self.artist, self.page, self.rng = artist, artist.page, random.Random(seed)
        self.viewer, self.plan = small_demo(artist, 2), artist.panel(PLAN)
        self.home, self.graph = artist.tab, artist.widget(PLAN, "graph")
        self.age, self.factors, self.stars = "old", [], set()
        artist.set_widget(LOADER, "seed", 40 + seed)
        artist.slow_down(seed, SLOWEST_MS)
        self.run()

    def run(self):
        self.artist.run()
        self.ran = self.age, tuple(self.factors)
        self.check()

    def remake(self):
        self.artist.click(cards(self.viewer).nth(self.rng.randrange(2)))
        with self.artist.running():
            self.artist.press(self.viewer, self.rng.choice(["Again", "Stronger", "Gentler"]))

    def star(self):
        self.check()
        if (
            take := self.viewer.locator("[data-take]").get_attribute("data-take")
        ) not in self.stars:
            self.artist.press(self.viewer, "Star")
            self.stars.add(take)

    def clear(self):
        self.check()
        for button in ("History", "Clear"):
            self.artist.press(self.viewer, button)
        question = self.viewer.get_by_text("newest run").text_content()
        for button in ("Keep" if "No take would go" in question else "Delete", "History"):
            self.artist.press(self.viewer, button)

    def add_factor(self):
        self.factors.append(f"thing {self.rng.randrange(10**6)}")
        self.artist.press(self.plan, "+ Factor")
        self.artist.enter(self.factors[-1])

    def add_and_undo(self):
        self.add_factor()
        self.artist.key("Control+z")
        self.factors.pop()
        self.page.wait_for_timeout(4 * SLOWEST_MS)

    def rename_and_state(self):
        """The button still has the old name when it is pressed."""
        self.check()
        self.artist.click(self.artist.factor("age"))
        old, self.age = self.age, f"old {self.rng.randrange(100)}"
        self.artist.press(self.plan, "now young")
        expect(self.artist.factor("age")).to_contain_text("young")
        button = self.artist.point(self.plan.get_by_label(f"now {old}"), (0.5, 0.5))
        self.artist.click(self.plan.get_by_label(f"The value {old}", exact=True))
        self.artist.key("Control+a")
        self.page.keyboard.type(self.age)
        self.page.mouse.click(*button)

    def other_tab(self):
        self.add_factor()
        self.artist.open("garden_demo")
        expect(self.viewer).to_contain_text("Press Run")
        self.artist.click(self.page.locator(".workflow-tab", has_text=self.home).first)

    def reload(self):
        self.check()
        self.artist.reload()
        self.artist.slow_down(self.rng.randrange(1000), SLOWEST_MS)

    def check(self):
        artist, viewer = self.artist, self.viewer
        expect(self.plan.locator(".causal-factor")).to_have_count(3 + len(self.factors))
        expect(artist.factor("age").locator("span")).to_have_text(self.age)
        graph = artist.widget(PLAN, "graph")
        assert all(name in graph for name in self.factors)
        assert len(graph.splitlines()) == len(self.graph.splitlines()) + len(self.factors)

        newest = next(reversed(artist.server.request("/history").values()))["outputs"]
        (shown,) = (each for each in newest.values() if "causal_stored" in each)
        expect(viewer.locator("[data-run]")).to_have_attribute(
            "data-run", shown["causal_stored"][0]
        )
        expect(viewer).not_to_contain_text("Making it again")
        expect(cards(viewer)).to_have_count(2)
        for made in shown["causal_results"]:
            assert made["facts"]["age"] == self.ran[0]
            expect(cards(viewer).nth(made["number"] - 1)).to_contain_text(made["verdict"])
            expect(cards(viewer).nth(made["number"] - 1)).to_contain_text(made["depth"])
        is_stale = self.ran != (self.age, tuple(self.factors))
        expect(viewer.get_by_text("Out of date")).to_have_count(int(is_stale))


def test_what_is_shown_is_what_was_run_and_nothing_is_lost(artist, request):
    work = Work(artist, request.config.getoption("--mix-seed") + len(artist.name))
    steps = [work.run, work.remake, work.remake, work.star, work.star, work.clear, work.reload]
    steps += [work.add_and_undo, work.rename_and_state, work.other_tab]
    work.rng.shuffle(steps)
    for step in [*steps, work.run, work.clear]:
        step()
        if work.rng.random() < 0.5:
            work.check()
    work.check()
    takes = artist.server.request("/causal_edit/history/takes")["takes"]
    assert work.stars <= {take["id"] for take in takes if take["starred"]}
