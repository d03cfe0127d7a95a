"""A robot written with DingTalk's own SDK. It prints what it makes of one picture, as JSON.

It runs as a process of its own, because the SDK reads its endpoint on import and swallows
cancellation. Its upload and its replies have real hosts built in, so they are not called.
"""

import asyncio
import json
import os
import sys


def main(url, client_id, client_secret):
    os.environ["DINGTALK_OPENAPI_ENDPOINT"] = url
    import dingtalk_stream as sdk

    class Client(sdk.DingTalkStreamClient):
        def get_host_ip(self):
            return "127.0.0.1"  # The SDK's own opens a socket to a public address.

    class Handler(sdk.ChatbotHandler):
        async def process(self, callback):
            message = sdk.ChatbotMessage.from_dict(callback.data)
            [code] = message.get_image_list()
            heard = {
                "conversation": [message.conversation_id, message.conversation_title],
                "sender": [message.sender_staff_id, message.sender_nick],
                "mentions": [user.dingtalk_id for user in message.at_users],
                "url": self.get_image_download_url(code),
            }
            print(json.dumps(heard), flush=True)
            return sdk.AckMessage.STATUS_OK, None

    assert Client.OPEN_CONNECTION_API.startswith("http://127.0.0.1:")
    client = Client(sdk.Credential(client_id, client_secret))
    client.register_callback_handler(sdk.ChatbotMessage.TOPIC, Handler())
    asyncio.run(client.start())


if __name__ == "__main__":
    main(*sys.argv[1:])
