import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run(example, folder, **env):
    command = [sys.executable, ROOT / "examples" / example]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=60)


def test_the_function_agent_answers_and_hands_off(tmp_path):
    output = run("own_agent.py", tmp_path).stdout
    assert "When do you open? -> We open at nine." in output
    assert "I want a refund. -> A colleague will take it from here." in output
    assert "paused: True flags: ['handoff']" in output


def test_the_readme_shows_the_example_as_it_is():
    [shown] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert shown == (ROOT / "examples" / "telegram_shop.py").read_text()


def test_the_readme_program_is_sound_up_to_its_missing_token(tmp_path):
    result = run("telegram_shop.py", tmp_path, OPENAI_API_KEY="unused")
    assert "The environment variable SHOP_TOKEN is not set" in result.stderr


def test_links_in_the_docs_lead_to_files():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        prose = re.sub(r"(?s)`+.*?`+", "", page.read_text())
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
