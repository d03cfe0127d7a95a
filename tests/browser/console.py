"""Finds the console's parts as its user would: by role, label and text."""


class Console:
    def __init__(self, page):
        self.page = page
        self.list = page.get_by_role("region", name="Conversations")
        self.chat = page.get_by_role("region", name="Conversation", exact=True)
        self.agent = page.get_by_role("complementary", name="Agent")
        self.tree = page.get_by_role("region", name="Sessions")
        self.session = page.get_by_role("region", name="Session", exact=True)
        self.asking = page.get_by_role("region", name="Permission requests")
        self.rehearsed = page.get_by_role("region", name="Simulated conversation")
        self.player = page.get_by_role("complementary", name="Simulated user")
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
        self.write("Reply", text)

    def write(self, label, text):
        box = self.page.get_by_role("textbox", name=label)
        box.fill(text)
        box.press("Enter")

    def submit(self, action):
        self.dialog.get_by_role("button", name=action, exact=True).click()
        self.dialog.wait_for(state="detached")

    def refuse(self, operation, status=503, code="IM_STORE_UNAVAILABLE", times=None):
        """Answer an operation with an error, until the pattern that this returns is unrouted."""
        pattern, error = f"**/api/{operation}", {"code": code, "message": f"No {operation} now."}
        self.page.route(
            pattern, lambda route: route.fulfill(status=status, json={"error": error}), times=times
        )
        return pattern

    def overflows(self):
        return self.page.evaluate(
            "[...document.querySelectorAll('html, main, nav')]"
            ".some((box) => box.scrollWidth > box.clientWidth)"
        )
