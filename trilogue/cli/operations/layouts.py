"""Operations' answers, laid out for people. They arrive as plain JSON data."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..log_lines import log_entry
from ..tables import Row, cell, flattened, show_fields, show_table
from ..terminal import say

# A simulation's record holds a whole route, of which these tell enough.
_ROUTE_KEYS = ("id", "account", "target", "workspace", "preset")


def listing(
    columns: str = "", rows: Callable[[Sequence[Row]], Iterable[Row]] = iter
) -> Callable[[Row], None]:
    """Shows a page as a table of the `rows` that its items make, or a record and its messages."""

    def show(answer: Row) -> None:
        if "items" in answer:
            show_table(list(rows(answer["items"])), columns)
            if answer.get("next"):
                say(f"There are more: add --all, or --cursor={answer['next']}", stderr=True)
        elif columns and "messages" in answer:
            if rest := {key: answer[key] for key in answer if key not in ("messages", "ok")}:
                _show_record(rest)
            show_table(answer["messages"], columns)
        else:
            _show_record(answer)

    return show


as_it_comes = listing()


def saved_presets(answer: Row) -> None:
    as_it_comes(answer)
    for problem in answer["problems"]:
        say(problem, stderr=True)


def as_lines(entries: Sequence[Row]) -> Iterator[Row]:
    return ({**logged, "entry": log_entry(logged["entry"])} for logged in entries)


def with_barred_senders(messages: Sequence[Row]) -> Iterator[Row]:
    """Whose message no agent may read, by the id that `allow_from` takes."""
    for message in messages:
        is_barred = message["stage"] == "barred"
        yield {**message, "barred": is_barred and (message["sender"].get("id") or True)}


def each_option(platforms: Sequence[Row]) -> Iterator[Row]:
    return ({"platform": p["name"], **option} for p in platforms for option in p["options"] or [{}])


def as_tree(sessions: Sequence[Row]) -> Iterator[Row]:
    """Each after its parent. One whose parent is not among them stands as a root."""
    known, children = {each["sessionId"] for each in sessions}, defaultdict(list)
    for each in sessions:
        children[each["parentSessionId"] if each["parentSessionId"] in known else None].append(each)

    def branch(session: Row, twig: str, stem: str) -> Iterator[Row]:
        yield {
            **session,
            "branch": twig + session["sessionId"],
            "queued": session["queued"] or None,
        }
        for child in (below := children[session["sessionId"]]):
            here, onward = ("└─ ", "   ") if child is below[-1] else ("├─ ", "│  ")
            yield from branch(child, stem + here, stem + onward)

    for root in children[None]:
        yield from branch(root, "", "")


def agent_output(answer: Row) -> None:
    """The agent's text alone is on stdout, so that it can be piped."""
    for line in answer["output"].splitlines():
        say(line.expandtabs())
    standing = f"It is {answer['status']}. For what follows, add --after={answer['position']}"
    say((standing, "dim"), stderr=True)
    if answer["error"]:
        say((f"Its latest turn failed: {answer['error']}", "red"), stderr=True)


def _show_record(record: Row) -> None:
    record = {key: value for key, value in record.items() if (key, value) != ("ok", True)}
    if not record:
        say("Done.")
    fields = flattened({k: v for k, v in record.items() if k not in ("tree", "buckets")})
    show_fields(
        {
            path: "no" if value is False else cell(path, value)
            for path, value in fields
            if "route." not in path or path.rpartition(".")[2] in _ROUTE_KEYS
        }
    )
    if "buckets" in record:
        show_table(record["buckets"], "start received sent_by_agent sent_by_hand answers")
    if "tree" in record:
        _show_actor(record["tree"], "")


def _show_actor(node: Row, indent: str) -> None:
    restarts = f"  restarts: {node['restarts']}" if node["restarts"] else ""
    error = f"  {node['last_error']}" if node["last_error"] else ""
    say(indent + node["name"], (f"  {node['state']}", "dim"), (restarts + error, "yellow"))
    for child in node["children"]:
        _show_actor(child, indent + "  ")
    if node["omitted"]:
        say((f"{indent}  and {node['omitted']} more", "dim"))
