"""Precedence of a session's settings, roles, and what a session may hand on."""

import pytest

from trilogue import TrilogueError
from trilogue.domain.roles import spawnable
from trilogue.domain.shapes import build
from trilogue.domain.spawn_choices import Basis, SpawnChoices
from trilogue.domain.spawn_rules import resolve, resolve_child
from trilogue.domain.spawning import SessionSettings


def settled(call=(), role=None, preset=(), depth=0, **settings):
    call = dict(call)
    if role is not None:
        call["role"], settings["roles"] = "own", {"own": role}
    basis = Basis(**{"harness": "codex"} | dict(preset))
    return resolve(build(SpawnChoices, call), basis, build(SessionSettings, settings), depth)


SKILLS = {"skills": ["a", "b"], "adapters": {"codex": {"skills": ["b", "c"]}}}
ON, OFF = {"browser": True}, {"browser": False}


@pytest.mark.parametrize(
    ("layers", "key", "expected"),
    [
        ({"call": {"adapter": "a", "harness": "b"}}, "harness", "a"),
        ({"call": {"harness": "b"}}, "harness", "b"),
        ({}, "harness", "codex"),
        ({"call": {"model": "a"}, "preset": {"model": "b"}}, "model", "a"),
        ({"preset": {"model": "b"}}, "model", "b"),
        ({"call": {"effort": "low"}, "preset": {"effort": "max"}}, "effort", "low"),
        ({"call": {"posture": "plan"}, "preset": {"posture": "bypass"}}, "posture", "plan"),
        ({"call": {"posture": {"harnessModeId": "build"}}}, "posture", "build"),
        ({"call": {"cwd": "/a"}, "preset": {"cwd": "/b"}}, "cwd", "/a"),
        (
            {
                "call": {"options": {"a": "call"}},
                "adapters": {
                    "codex": {"options": {"a": "adapter", "b": "adapter"}},
                    "other": {"options": {"d": "other"}},
                },
                "options": {"a": "all", "b": "all", "c": "all"},
            },
            "options",
            {"a": "call", "b": "adapter", "c": "all"},
        ),
        ({}, "skills", None),
        (SKILLS, "skills", ("a", "b", "c")),
        (SKILLS | {"call": {"skills": ["x"]}}, "skills", ("x",)),
        (SKILLS | {"call": {"skills": []}, "role": {"skills": ["r"]}}, "skills", ()),
        ({"role": {"skills": ["r"]}, "preset": {"skills": ("p",)}}, "skills", ("r",)),
        (SKILLS | {"preset": {"skills": ("p",)}}, "skills", ("p",)),
        ({}, "browser", False),
        (ON, "browser", True),
        (ON | {"preset": OFF}, "browser", False),
        ({"role": ON, "preset": OFF}, "browser", True),
        ({"role": OFF, "preset": ON}, "browser", False),
        ({"call": ON, "role": OFF}, "browser", True),
        ({"call": {"browser": "headless"}}, "browser", True),
        *(
            (ON | {"call": {"browser": off}, "role": ON, "preset": ON}, "browser", False)
            for off in (False, "false", "off", "none", " Off")
        ),
        (ON | SKILLS | {"role": ON, "preset": {"harness": None}}, "browser", True),
        ({"call": {"deferredTools": False}, "depth": 1}, "deferred", False),
        ({"depth": 1}, "deferred", None),
        ({"depth": 1}, "deferred_by_role", True),
        ({}, "deferred_by_role", None),
        ({}, "role", "supervisor"),
        ({"depth": 1}, "role", "executor"),
        ({"depth": 1}, "delegates", False),
        ({"depth": 1, "role_depth_cutoff": 2}, "role", "supervisor"),
        ({"role": {"delegation": "allow", "level": 9}}, "delegates", True),
        (
            {"role": {"delegation": "allow", "level": 9}, "max_grantable_delegation": 8},
            "delegates",
            False,
        ),
        ({"max_grantable_delegation": 8}, "delegates", True),
    ],
)
def test_precedence(layers, key, expected):
    assert getattr(settled(**layers), key) == expected


def test_the_prompt_is_the_disposition_then_the_roles_then_the_addition():
    role = {"disposition": "Review.", "delegation": "allow", "level": 5}
    assert settled({"promptAppend": "Be brief."}, role).instructions.split("\n\n") == [
        *("Review.", "Roles that you may start: executor, own.", "Be brief.")
    ]


def test_an_allow_list_beats_levels_and_a_denial_beats_both():
    picky = {"delegation": "allow", "spawnable_roles": ["supervisor"]}
    roles = SessionSettings(roles={"picky": picky, "mute": picky | {"delegation": "deny"}})
    assert spawnable("picky", roles.all_roles) == ("supervisor",)
    assert spawnable("mute", roles.all_roles) == spawnable("removed", roles.all_roles) == ()


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ({"call": {"role": "exector"}}, "Did you mean 'executor'"),
        ({"call": {"browser": "headed"}}, "'browser': expected 'headless' or false"),
        ({"call": {"posture": "readonly"}}, "'posture': expected 'read-only'"),
        ({"call": {"options": {"a": [1]}}}, "'options'.* for 'a'"),
        ({"call": {"options": {"api_key": "abc"}}}, "no secret in 'api_key'"),
        ({"call": {"contextContinuity": "auto"}}, "Unknown key 'contextContinuity'"),
        ({"call": {"posture": "plan"}, "preset": {"harness": None}}, "harness takes 'posture'"),
        ({"preset": {"harness": None, "effort": "high"}}, "harness takes 'effort'"),
        ({"max_depth": 9}, "'max_depth'"),
        ({"roles": {"executor": {}}}, "'roles': the role 'executor' is built in"),
        ({"roles": {"x": 3}}, "a table for 'x'"),
        ({"role": {"levle": 1}}, "in 'own': Unknown key 'levle'. Did you mean 'level'"),
        ({"role": {"spawnable_roles": ["boss"]}}, "spawnable_roles of 'own' name no role 'boss'"),
        ({"adapters": {"codex": {"skills": "a"}}}, "in 'codex': Bad value for 'skills'"),
    ],
)
def test_a_mistake_is_named(layers, cause):
    with pytest.raises(TrilogueError, match=cause):
        settled(**layers)


CODER = {"cwd": "/p", "posture": "accept-edits", "skills": ["a"], "options": {"mode": "safe"}}


def child(parent, granted=None, settings=None, **call):
    settings = settings or SessionSettings()
    return resolve_child(build(SpawnChoices, call), parent, granted, ["docs"], settings, 1)


def test_a_child_is_like_its_parent_unless_it_is_given_less():
    parent = settled(CODER | ON | {"trace": True, "servers": ["docs"]})
    same = child(parent)
    for key in ("harness", "cwd", "posture", "skills", "options", "browser", "trace"):
        assert getattr(same, key) == getattr(parent, key)
    assert (same.role, same.servers) == ("executor", ())
    less = child(parent, cwd="/p/sub", posture="plan", skills=[], browser=False, servers=["docs"])
    assert (less.cwd, less.posture, less.skills, less.browser) == ("/p/sub", "plan", (), False)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"harness": "other"}, "the harness 'other'"),
        ({"adapter": "other", "harness": "codex"}, "the harness 'other'"),
        ({"posture": "bypass"}, "the posture"),
        ({"posture": {"harnessModeId": "yolo"}}, "the posture"),
        ({"posture": {"harnessModeId": "bypass"}}, "the posture"),
        ({"options": {"mode": "yolo"}}, "other options"),
        ({"cwd": "/p2"}, "a cwd outside /p"),
        ({"cwd": "/"}, "a cwd outside /p"),
        ({"browser": "headless"}, "a browser"),
        ({"role": "surfer"}, "a browser"),
        ({"role": "boss"}, "the role 'boss'"),
        ({"servers": ["mail"]}, "the server 'mail'"),
        ({"skills": ["b"]}, "further skills"),
        ({"workspace": "other"}, "another workspace"),
        ({"mayStart": ["coder"]}, "further presets"),
        ({"trace": False}, "tracing"),
    ],
)
def test_a_child_gets_no_more_than_its_parent_has(call, cause):
    settings = SessionSettings(roles={"surfer": ON, "boss": {"level": 101}})
    with pytest.raises(TrilogueError, match=cause) as refused:
        child(settled(CODER), settings=settings, **call)
    assert refused.value.code == "IM_FORBIDDEN"


@pytest.mark.parametrize("call", [{"harness": "codex"}, {"model": "anthropic:x"}, {"cwd": "/p"}])
def test_a_model_only_session_hands_on_no_harness_vendor_or_folder(call):
    with pytest.raises(TrilogueError, match="may not give"):
        child(settled(preset={"harness": None}), **call)


def test_a_granted_preset_is_a_ceiling_of_its_own():
    parent = settled({"cwd": "/p", "mayStart": ["reader"]}, preset={"harness": None})
    reader = Basis(harness="codex", posture="read-only", may_start=("reader", "coder"))
    started = child(parent, reader)
    assert (started.harness, started.cwd, started.may_start) == ("codex", "/p", ("reader",))
    with pytest.raises(TrilogueError, match="the posture 'default'"):
        child(parent, reader, posture="default")
