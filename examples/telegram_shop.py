import trio

import trilogue


async def order_status(number: int) -> str:
    """Look up where an order is."""
    return f"Order {number} left the bakery this morning."


async def main():
    support = trilogue.Preset(
        model="openai:gpt-5-mini",
        instructions="You answer for a small bakery.",
        tools=[order_status],
    )
    async with trilogue.open_runtime(
        "data",
        accounts={"shop": trilogue.Account("telegram", token_env="SHOP_TOKEN")},
        presets={"support": support},
        routes=[trilogue.Route(account="shop", kind="direct", preset="support")],
    ):
        await trio.sleep_forever()


trio.run(main)
