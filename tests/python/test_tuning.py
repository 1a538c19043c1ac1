"""`kiln tune`, its database, and the JAX programs that use it."""

import contextlib
import os
import sqlite3
import subprocess

import pytest

from command import FOLDER
from support import run_code

SHAPE = ["--m=4", "--n=200", "--k=600"]
PRODUCT = """
    a, b = np.arange(4 * 600).reshape(4, 600) % 7, np.arange(600 * 200).reshape(600, 200) % 5
    assert (jax.jit(jnp.matmul)(a.astype("f4"), b.astype("f4")) == a @ b).all()
"""

pytestmark = pytest.mark.processes


def start(database, *arguments):
    return subprocess.Popen(
        [FOLDER / "kiln", *arguments],
        env={**os.environ, "KILN_TUNING_DB": str(database)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def kiln(database, *arguments, status=0):
    process = start(database, *arguments)
    output, _ = process.communicate(timeout=120)
    assert process.returncode == status, output
    return output


def query(database, sql, *values):
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as connection:
        return connection.execute(sql, values).fetchall()


def problems(database):
    return [problem for (problem,) in query(database, "SELECT problem FROM winners")]


def code_of_product(database, folder):
    assert "warning" not in run_code(PRODUCT, KILN_TUNING_DB=database, KILN_DUMP=folder)
    (code,) = folder.glob("*matmul*.bin")
    return code.read_bytes()


@pytest.fixture
def tuned(tmp_path):
    database = tmp_path / "new folder" / "it's.sqlite"
    assert "tuned" in kiln(database, "tune", *SHAPE, "--seconds=0.3")
    return database


def test_jax_uses_the_winners_of_its_own_cpu(tuned, tmp_path):
    untuned = code_of_product("off", tmp_path / "untuned")
    ((problem, stored),) = query(tuned, "SELECT problem, parameters FROM winners")
    codes = []
    for depth in ("32", "64"):  # both are candidates for so few rows; see kiln_gemm_choice_t
        parameters = " ".join([*stored.split()[:6], "1", depth, "1", "1"])
        query(tuned, "UPDATE winners SET parameters = ?", parameters)
        codes.append(code_of_product(tuned, tmp_path / depth))
    assert codes[0] != codes[1]
    query(tuned, "UPDATE winners SET cpu = 'another'")
    assert code_of_product(tuned, tmp_path / "other") == untuned
    kiln(tmp_path / "dumped.sqlite", "tune", tmp_path / "untuned", "--seconds=0.3")
    assert problems(tmp_path / "dumped.sqlite") == [problem]


def test_processes_share_a_database(tmp_path):
    database = tmp_path / "shared.sqlite"
    searches = [
        start(database, "tune", f"--m={m}", "--n=64", "--k=64", "--seconds=1")
        for m in (40, 50, 60, 70)
    ]
    for search in searches:
        output, _ = search.communicate(timeout=120)
        assert search.returncode == 0, output
    assert len(problems(database)) == 4
    assert "4 winners for this CPU" in kiln(database, "info")


def test_the_driver_stores_convolutions(tmp_path):
    line = "driver conv -n 1 -c 16 -H 14 -W 14 -k 16 -y 3 -x 3 -F 1 -s 1 --seconds 1"
    kiln(tmp_path / "db", *line.split())
    assert [problem.split()[0] for problem in problems(tmp_path / "db")] == ["conv"]


def fill_with_junk(database):
    database.write_bytes(b"no database" * 100)


def damage_the_table(database):
    database.write_bytes(database.read_bytes()[:4096] + b"\xff" * 4096)


SPOILERS = {
    "not a database": fill_with_junk,
    "malformed": damage_the_table,
    "format version 2": lambda database: query(database, "PRAGMA user_version = 2"),
    "another program's": lambda database: query(database, "PRAGMA application_id = 5"),
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_database_is_a_miss_and_is_never_overwritten(tuned, cause):
    SPOILERS[cause](tuned)
    before = tuned.read_bytes()
    output = kiln(tuned, "gemm", "--m=30,40", "--n=64", "--k=64", "--profiling-enabled=0")
    assert output.count("warning") == 1
    assert cause in output
    assert "cannot be written" in kiln(tuned, "tune", *SHAPE, "--seconds=0.1", status=1)
    assert tuned.read_bytes() == before


def test_a_locked_or_missing_database_is_a_miss(tuned):
    with contextlib.closing(sqlite3.connect(tuned, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        assert run_code(PRODUCT, KILN_TUNING_DB=tuned).count("is locked") == 1
    missing = tuned.with_name("missing")
    assert kiln(missing, "gemm", *SHAPE, "--profiling-enabled=0").count("warning") == 1
    assert not missing.exists()


def test_a_read_only_database_is_read_but_not_written(tuned):
    tuned.chmod(0o444)
    before = tuned.read_bytes()
    assert "1 winners" in kiln(tuned, "info")
    assert "read-only" in kiln(tuned, "tune", *SHAPE, status=1)
    assert tuned.read_bytes() == before


def test_format_version_1_opens(tmp_path):
    database = tmp_path / "first.sqlite"
    cpu = kiln(database, "info").splitlines()[0].removeprefix("CPU").strip()
    query(database, "PRAGMA application_id = 1265200238")
    query(database, "PRAGMA user_version = 1")
    query(
        database,
        "CREATE TABLE winners (cpu TEXT NOT NULL, target TEXT NOT NULL, problem TEXT NOT NULL,"
        " parameters TEXT NOT NULL, seconds REAL, untuned_seconds REAL, threads INTEGER,"
        " tuned_at TEXT, PRIMARY KEY (cpu, target, problem)) WITHOUT ROWID",
    )
    row = (cpu, "avx2", "gemm f32 m=8 n=8 k=8 batch=1 a=8,1 b=8,1", "0 0 8 1", 1e-7, 2e-7, 1, "")
    query(database, "INSERT INTO winners VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
    assert "1 winners" in kiln(database, "info")
    kiln(database, "tune", *SHAPE, "--seconds=0.3")
    assert row in query(database, "SELECT * FROM winners")
    assert len(problems(database)) == 2
