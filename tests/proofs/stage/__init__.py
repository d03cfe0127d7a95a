"""A real daemon among fakes that record what they see. Bare asyncio sockets keep them cheap."""
