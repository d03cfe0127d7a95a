"""An operation that starts an account returns only once the next one can use it."""

from tests.runtime.test_onboarding import TOKEN, Keyed, preview


async def test_an_account_can_be_refreshed_at_once(rig):
    rig.platform = Keyed()
    async with rig.run(accounts={}, routes=[]) as runtime:
        await runtime.account_confirm(setup_id=(await preview(runtime)).setup_id)
        await runtime.account_refresh(account="shop")
        for _ in range(20):  # Trio runs ready tasks in a random order.
            await runtime.account_reauthorize(account="shop", secrets={"token": TOKEN})
            status = await runtime.account_refresh(account="shop")
            assert status.authorization.state == "ready"
