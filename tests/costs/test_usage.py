from decimal import Decimal

from proctor.costs.usage import Usage


def test_cached_tokens_are_part_of_the_input_and_not_counted_twice() -> None:
    usage = Usage(text_tokens=100, image_tokens=50, cached_tokens=90, output_tokens=10)
    assert (usage.input_tokens, usage.tokens) == (150, 160)


def test_usages_add_up() -> None:
    parts = [Usage(1, 2, 3, 4, Decimal("0.1")), Usage(10, 20, 30, 40, Decimal("0.2"), estimated=True)]
    assert sum(parts, Usage()) == Usage(11, 22, 33, 44, Decimal("0.3"), estimated=True)


def test_a_total_with_an_unknown_price_is_unknown() -> None:
    known, unknown = Usage(usd=Decimal(1)), Usage(usd=None)
    assert (known + unknown).usd is None
    assert (unknown + known).usd is None
