"""Finds the console's parts as its user would: by role, label and text."""


class Console:
    def __init__(self, page):
        self.page = page
        self.list = page.get_by_role("region", name="Conversations")
        self.chat = page.get_by_role("region", name="Conversation", exact=True)
        self.agent = page.get_by_role("complementary", name="Agent")
        self.dialog = page.get_by_role("dialog")
        self.messages = self.chat.get_by_role("log")
        self.reply_box = page.get_by_role("textbox", name="Reply")

    def visit(self, url):
        self.page.goto(url)
        self.page.locator("[data-feed=live]").wait_for()

    def meet(self, customer, text):
        """The customer writes, and the operator opens the conversation."""
        customer.say(text)
        self.row(customer).click()
        self.message(text).wait_for()

    def row(self, customer):
        return self.list.locator(f"a[href$='/{customer.account}/{customer.user['id']}']")

    def message(self, text):
        exactly = self.page.get_by_text(text, exact=True)
        return self.messages.get_by_role("listitem").filter(has=exactly)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name)

    def reply(self, text):
        self.reply_box.fill(text)
        self.reply_box.press("Enter")
