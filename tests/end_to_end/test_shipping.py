"""The installed program, the scripts that a stranger meets, and the manual."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, REPO, SMALL_DEMO, run

BUILD = BINARY.resolve().parents[1]
PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def cmake():
    return re.search("^CMAKE_COMMAND:INTERNAL=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


def test_an_installed_copy_needs_only_itself_and_the_system(tmp_path):
    output_of(cmake(), "--install", BUILD, "--prefix", tmp_path / "first")
    try:
        prefix = (tmp_path / "first").rename(tmp_path / "moved here")
        program, examples = prefix / "bin/nmt-train", prefix / "share/nmt-train"
        options = [str(word).replace(str(REPO), str(examples)) for word in SMALL_DEMO]
        command = [
            program,
            *options,
            "train.max_step=2",
            "--model_dir",
            tmp_path / "run",
            "train",
            "--num_workers",
            "2",
        ]
        output_of(*command, cwd=examples, env={"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(tmp_path / "loaded")})
        traces = "".join(path.read_text() for path in tmp_path.glob("loaded.*"))
        loaded = {Path(name).resolve() for name in re.findall("calling init: (/.*)", traces)}
        assert any("libmpi" in path.name for path in loaded)
        assert [path for path in loaded if not path.is_relative_to(prefix) and not path.is_relative_to("/usr")] == []
        assert (prefix / "share/bash-completion/completions/nmt-train").exists()
    finally:
        shutil.rmtree(tmp_path)


def test_the_conda_recipe_has_the_projects_version_and_pins():
    recipe = (REPO / "packaging/recipe.yaml").read_text()
    assert re.search("version: (.*)", recipe)[1] in run("--version").stdout.split()
    lists = "".join((REPO / f"scripts/environments/{name}.txt").read_text() for name in ("build", "cpu", "cuda"))
    pins = re.findall(r"^ +- (\S+) =*(\d+(?:\.\d+)*)", recipe, re.MULTILINE)
    assert len(pins) > 10
    assert set(pins) <= set(re.findall(r"^([\w-]+)=([\d.]+)", lists, re.MULTILINE))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["i"], ["init", "infer", "import"]),
        (["--config", "a.yml", "train", "--num"], ["--num_gpus", "--num_workers"]),
        (["--ver"], ["--version"]),
        (["--device", "c"], ["cpu", "cuda"]),
        (["--config", "t"], []),
    ],
)
def test_bash_completes_run_types_and_their_options(typed, offered):
    script = """source packaging/completion.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _nmt_train "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
    assert output_of("bash", "-c", script, "bash", BINARY, *typed, cwd=REPO).split() == offered


def test_every_run_type_has_an_example_and_a_row_in_the_manual():
    run_types = re.findall(r"^  ([a-z_]+)  ", run("--help").stdout, re.MULTILINE)
    assert len(run_types) > 10
    for name in run_types:
        assert re.search(rf"^  nmt-train (.* )?{name}\b", run(name, "--help").stdout, re.MULTILINE)
        assert f"| `{name}` |" in (REPO / "docs/commands.md").read_text()


def test_the_packages_are_named_before_root_is_asked_for(tmp_path):
    for name, body in [("dpkg-query", '[ "$4" = ccache ] || printf installed'), ("apt-get", 'echo "ran apt-get $*"')]:
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    script = 'source scripts/common.sh; PATH=$1:$PATH; sudo() { "$@"; }; ensure_system_packages 2>&1'
    lines = output_of("bash", "-euc", script, "bash", tmp_path, cwd=REPO).splitlines()
    assert "needs root" in lines[0]
    assert lines[1].split() == ["ccache"]
    assert re.fullmatch("ran apt-get .* install ccache", lines[-1])


@pytest.mark.parametrize(
    ("folder", "line"),
    [
        ("model", '#include "train/trainer.h"'),
        ("model", "#include <c10/cuda/CUDAStream.h>"),
        ("model", "#ifdef USE_CUDA"),
        ("nn", '#include "data/corpus.h"'),
        ("scoring", '#include "runtime/device.h"'),
        ("checkpoint", '#include "autotune/batch_sizer.h"'),
        ("translate", '#include "base/log.h"'),
        ("translate", '#include "config/config.h"'),
    ],
)
def test_the_build_refuses_an_include_in_the_wrong_place(tmp_path, folder, line):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "new.cc").write_text(f'#include "base/error.h"\n{line}\n')
    with pytest.raises(subprocess.CalledProcessError) as failure:
        output_of(cmake(), f"-DSOURCE_DIR={tmp_path}", "-P", REPO / "src/cmake/CheckIncludes.cmake")
    assert failure.value.stderr.count(f"{folder}/new.cc") == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_troubleshooting_page_quotes_real_messages():
    source = "".join(path.read_text() for folder in ("src", "scripts") for path in (REPO / folder).rglob("*.[cs][ch]"))
    source = re.sub(r'"\s+"', "", source)
    rows = re.findall(r"^\| (\".*?\") \|", (REPO / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    assert len(rows) > 20
    for quote in re.findall('"(.*?)"', " ".join(rows)):
        for part in quote.split("…"):
            assert part.strip() in source
