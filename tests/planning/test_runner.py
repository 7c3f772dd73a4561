import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import loky
import pytest

import lmmformula as lmm
from lmmformula.planning.journal import Journal, open_journal
from lmmformula.planning.runner import choose_workers, run_studies

KEYS = [(index,) for index in range(12)]


def drawing(dies_at=None, mark=None):
    """A study that ends its own worker process at one key: once if it can leave a `mark`, else always."""
    parent = os.getpid()

    def study(key, rng):
        if key == dies_at and os.getpid() != parent and not (mark and mark.exists()):
            if mark:
                mark.touch()
            os._exit(1)
        return {"x": rng.random()}

    return study


def run(study, journal=None, keys=KEYS, executor=None, cores=1):
    return run_studies(study, keys, journal or Journal(1), choose_workers(executor, cores, False))


@pytest.fixture(scope="module")
def expected():
    return run(drawing())


def test_studies_differ_by_key_and_seed_and_not_by_order(expected):
    assert len({result["x"] for result in expected + run(drawing(), Journal(2))}) == 2 * len(KEYS)
    assert run(drawing(), keys=KEYS[::-1]) == expected[::-1]


def test_threads_give_the_same_results(expected):
    with ThreadPoolExecutor(3) as executor:
        assert run(drawing(), executor=executor) == expected


def test_a_killed_local_worker_loses_nothing(expected, tmp_path):
    assert run(drawing((5,), tmp_path / "died"), cores=2) == expected
    assert (tmp_path / "died").exists()


def test_a_run_whose_executor_breaks_is_finished_locally(expected, tmp_path):
    with loky.ProcessPoolExecutor(1) as executor, pytest.warns(lmm.AnalysisWarning, match="lost its workers"):
        assert run(drawing((5,), tmp_path / "died"), executor=executor) == expected


@pytest.mark.slow
def test_a_study_that_always_kills_its_worker_fails_alone_and_is_tried_again_on_resuming(expected):
    journal = Journal(1)
    results = run(drawing((5,)), journal, cores=2)
    assert "died" in results[5]["failed"]
    assert results[:5] + results[6:] == expected[:5] + expected[6:]
    assert run(drawing(), journal) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="under Wine, Dask's cluster hangs")
def test_dask_gives_the_same_results_though_a_worker_is_killed(expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=1, **options) as cluster, distributed.Client(cluster) as client:
        assert run(drawing((5,), tmp_path / "died"), executor=client) == expected
    assert (tmp_path / "died").exists()


def test_a_script_needs_no_main_guard(expected, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import json\n"
        "from lmmformula.planning.runner import Journal, choose_workers, run_studies\n"
        "study = lambda key, rng: {'x': rng.random()}\n"
        "print(json.dumps(run_studies(study, [(0,), (1,)], Journal(1), choose_workers(None, 2, False))))\n"
    )
    output = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert json.loads(output.stdout) == expected[:2]
    assert output.stderr == ""


def test_an_unexpected_error_is_a_studys_result_but_is_not_kept():
    journal = Journal(1)
    results = run(lambda key, rng: {"x": 1 // key[0]}, journal, KEYS[:2])
    assert list(journal.results) == [(1,)]
    assert results[0]["failed"].startswith("ZeroDivisionError")
    assert results[1] == {"x": 1}


def test_an_interrupted_run_resumes_with_its_seed_even_after_a_line_was_cut_short(expected, tmp_path):
    path, ran = tmp_path / "run.jsonl", []

    def study(key, rng):
        ran.append(key[0])
        if len(ran) == 6:
            raise KeyboardInterrupt
        return {"x": rng.random()}

    with pytest.raises(KeyboardInterrupt):
        run(study, open_journal(path, "plan", 1))
    path.write_bytes(path.read_bytes()[:-4])
    assert run(study, open_journal(path, "plan", None)) == expected
    assert ran == [*range(6), *range(4, 12)]
    assert list(open_journal(path, "plan", 1).results.values()) == expected


@pytest.mark.parametrize(
    ("plan", "seed", "message"), [("other", 1, "another model"), ("plan", 2, "another seed")]
)
def test_another_runs_file_is_refused_and_kept(tmp_path, plan, seed, message):
    path = tmp_path / "run.jsonl"
    run(drawing(), open_journal(path, "plan", 1))
    before = path.read_bytes()
    with pytest.raises(lmm.Error, match=message):
        open_journal(path, plan, seed)
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"id,rt\n1,0.5\n", b"\x89HDF\xff\xfe", b'{"a": 1}', b"\n"])
def test_a_file_of_anything_else_is_refused_and_kept(tmp_path, content):
    path = tmp_path / "data"
    path.write_bytes(content)
    with pytest.raises(lmm.Error, match="something other"):
        open_journal(path, "plan", 1)
    assert path.read_bytes() == content
