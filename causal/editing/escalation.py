"""How much stronger or gentler than the first attempt a retry is asked to be."""

GENTLEST, DEEPEST = -2, 4


def rung_name(rung: int) -> str:
    return f"{'stronger' if rung > 0 else 'gentler'} {abs(rung)}" if rung else "as set"
