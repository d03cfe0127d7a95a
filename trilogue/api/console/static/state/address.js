// The place in the console, as the URL's fragment: #/inbox/<account>/<conversation>[/<thread>]

export function address() {
  const [page, account, conversation, thread = ""] = location.hash.slice(2).split("/").map(decode);
  return {
    page,
    scope: page === "inbox" && conversation ? { account, conversation, thread } : null,
  };
}

export function linkTo({ account, conversation, thread }) {
  return `#/inbox/${[account, conversation, thread].filter(Boolean).map(encodeURIComponent).join("/")}`;
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
