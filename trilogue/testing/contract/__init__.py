"""The checks that every transport must pass, run by pytest against a fake of its platform.

Write an `Adapter` that drives your fake, and name it in a subclass of `Contract`:

    from trilogue.testing.contract import Adapter, Contract

    class Pigeon(Adapter):
        transport = PigeonTransport()
        secrets = {"token": "fake-token-for-tests"}
        longest_text = 500

        async def start(self, network):
            self.fake = FakePigeon(self.secrets["token"])
            return {"base_url": await network.serve(self.fake)}

        def compose(self, text):
            return self.fake.new_message("ann", text)

        def deliver(self, message):
            self.fake.enqueue(message)

        def received(self):
            return [message["text"] for message in self.fake.sent]

        def limit_rate(self, seconds):
            self.fake.send_errors.append(Response("", 429, {"retry-after": str(seconds)}))

        def refuse(self, explanation):
            self.fake.send_errors.append(JSONResponse({"error": explanation}, 400))

        def revoke(self):
            self.fake.token = None

    class TestPigeon(Contract):
        adapter = Pigeon

A platform that pushes to a webhook has a `WebhookAdapter`, with `sign` in place of `deliver`.
Each check brings its own trio loop, so no pytest plug-in is needed.
"""

import pytest

_CHECKS = ("receiving", "sending", "texts", "credentials", "files", "webhooks")
pytest.register_assert_rewrite(*(f"{__name__}.{name}" for name in _CHECKS))

from .adapter import Adapter, WebhookAdapter  # noqa: E402
from .network import Network  # noqa: E402
from .suite import Contract  # noqa: E402

__all__ = ["Adapter", "Contract", "Network", "WebhookAdapter"]
