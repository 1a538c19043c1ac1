"""jax_kiln.explain: its figures, its notes and its page."""

import html
import json
import re
import shutil
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jax_kiln
from command import export, kiln, save
from support import line_of

N = 256
MATRIX_BYTES = 4 * N * N


def matrix():
    return np.random.default_rng(0).random((N, N), np.float32)


def kernel_named(explanation, name):
    (kernel,) = (kernel for kernel in explanation.kernels if kernel.name == name)
    return kernel


def layers(x, w, steps):
    with jax.named_scope("dense"):
        y = jax.nn.relu(x @ w)
    with jax.named_scope("deep"):
        x = lax.fori_loop(0, steps, lambda _, x: x @ y, x)
    with jax.named_scope("count"):
        count = lax.while_loop(lambda n: n < 1000 * steps, lambda n: n + 1, x[0, 0] * 0)
    return lax.cond(steps < 0, jnp.sort, jnp.negative, x), count


def test_kernels_have_their_lines_calls_and_work():
    explanation = jax_kiln.explain(layers, matrix() / N, matrix() / N, steps=3)
    dense = kernel_named(explanation, "dense/dot_general+max")
    assert (dense.file, dense.line) == (__file__, line_of(layers, "relu"))
    assert (dense.calls, dense.bytes, dense.flops) == (1, 3 * MATRIX_BYTES, 2 * N**3 + N * N)
    assert dense.form == f"matrix product f32, {N} x {N} x {N}"
    assert [op.name for op in dense.ops] == [
        "jit(layers)/dense/dot_general",
        "jit(layers)/dense/jit(relu)/max",
    ]
    limit_seconds = dense.flops / explanation.limits["arithmetic"]
    assert dense.share_of_limit >= 0.999 * limit_seconds / dense.seconds

    deep = kernel_named(explanation, "deep/while/dot_general")
    assert deep.calls == 3
    assert deep.flops == pytest.approx(3 * 2 * N**3, abs=10)
    count = kernel_named(explanation, "count/while")
    assert (count.form, count.calls) == ("loop of small ops", 1)
    assert count.flops == pytest.approx(2 * 3000, abs=10)
    (untaken,) = (kernel for kernel in explanation.kernels if kernel.name.endswith("sort"))
    assert (untaken.calls, untaken.seconds, untaken.limit) == (0, 0, None)

    times = [kernel.seconds for kernel in explanation.kernels]
    assert times == sorted(times, reverse=True)
    assert sum(times) <= explanation.seconds * (1 + 1e-9)
    rows = re.findall(r"^ *\d+  .*  (\S.*)$", str(explanation), re.MULTILINE)
    assert rows == [kernel.name for kernel in explanation.kernels]


def test_loops_that_threads_share_are_counted_whole():
    def spin(x, q):
        x = jax.vmap(lambda x: lax.fori_loop(0, 50, lambda _, x: x * x, x))(x)
        return x, jax.nn.dot_product_attention(q, q, q)

    explanation = jax_kiln.explain(spin, matrix(), np.ones((1, 1024, 4, 32), np.float32))
    (loop,) = (kernel for kernel in explanation.kernels if "slices" in kernel.form)
    assert loop.flops == pytest.approx(50 * N * N, rel=0.01)
    (attention,) = (kernel for kernel in explanation.kernels if "attention" in kernel.name)
    products = 4 * 2 * 2 * 1024 * 1024 * 32
    assert products < attention.flops < 1.5 * products


def awkward(kept, donated, indices):
    results = {}
    for name, function in {
        "kept": lambda: kept.at[0, 0].set(1),
        "donated": lambda: donated.at[0, 0].set(1),
        "dense": lambda: jnp.sort(kept.T),
        "carry": lambda: lax.fori_loop(0, indices[0], lambda _, x: x @ x, kept * 2),
        "repeats": lambda: jnp.zeros(N).at[indices].add(1),
        "gather": lambda: kept.ravel()[indices],
        "lapack": lambda: jnp.linalg.cholesky(kept, upper=True),
        "ordered": lambda: lax.reduce(kept.ravel(), 0.0, lambda a, b: a - 2 * b, (0,)),
        "plain": lambda: kept[1:] @ kept,
    }.items():
        with jax.named_scope(name):
            results[name] = function()
    return results


def test_notes_say_why_a_copy_or_a_slow_form_remained():
    donated = jnp.asarray(matrix()[1:, 1:])
    function = jax.jit(awkward, donate_argnums=1)
    explanation = jax_kiln.explain(function, matrix(), donated, np.arange(1, 4097) % N)
    np.testing.assert_array_equal(donated, matrix()[1:, 1:])
    notes = {}
    for kernel in explanation.kernels:
        paths = [kernel.name, *(op.name.partition("/")[2] for op in kernel.ops)]
        for scope in {path.split("/")[0] for path in paths}:
            notes[scope] = notes.get(scope, "") + " ".join(kernel.notes)
    assert "overwrites its operand, and input array 0 is not donated" in notes["kept"]
    assert "the transpose is stored, since sort takes only dense arrays" in notes["dense"]
    assert "the loop overwrites its carry, and the old value is still needed" in notes["carry"]
    assert "scalar code: indices may repeat" in notes["repeats"]
    assert "lane by lane: it reads at places that depend on the data" in notes["gather"]
    assert "it calls the handler lapack_spotrf_ffi" in notes["lapack"]
    assert "not known to allow another order" in notes["ordered"]
    assert "overwrites" not in notes["donated"]
    assert kernel_named(explanation, "plain/dot_general").notes == ()


def test_a_library_function_has_the_line_of_its_user():
    assert [kernel.file for kernel in jax_kiln.explain(jnp.sort, matrix()).kernels] == [__file__]


def test_a_sharded_program_is_explained_for_one_device():
    mesh = jax.make_mesh((4,), ("i",), devices=jax.devices()[:4])
    x = jax.device_put(matrix(), jax.NamedSharding(mesh, jax.P("i")))
    explanation = jax_kiln.explain(jax.jit(lambda x: x * x).lower(x).compile(), x)
    assert [kernel.flops for kernel in explanation.kernels] == [N * N // 4]


def test_a_failure_leaves_the_recorder_free(tmp_path):
    calls = []

    def fail_later(x):
        calls.append(x)
        if len(calls) == 2:
            raise ValueError("later")
        return x

    def function(x):
        return jax.pure_callback(fail_later, x, x)

    with pytest.raises(Exception, match="later"):
        jax_kiln.explain(function, np.float32(1))
    with jax.profiler.trace(tmp_path), pytest.raises(RuntimeError, match="already timing"):
        jax_kiln.explain(function, np.float32(1))
    assert "pure_callback" in jax_kiln.explain(function, np.float32(1)).kernels[0].name


def test_the_command_explains_a_saved_program(tmp_path):
    def model(x, w):
        with jax.named_scope("dense"):
            return jax.nn.relu(x @ w)

    path = export(tmp_path, model, [matrix()[:32], matrix()])
    (_, weights), page = save(tmp_path, [matrix(), matrix()]), tmp_path / "a page.html"
    facts = json.loads(kiln("explain", path, f"32x{N}", weights, "--format=json", "--html", page))
    (kernel,) = facts["kernels"]
    assert (kernel["file"], kernel["line"]) == (__file__, line_of(model, "relu"))
    assert (kernel["name"], kernel["flops"]) == ("dense/dot_general+max", 32 * N * (2 * N + 1))
    assert "dense/dot_general+max</a>" in page.read_text()

    output = kiln("explain", path, "--html", tmp_path, status=1)
    assert re.search(rf"test_explain.py:{kernel['line']} +dense/dot_general", output)
    assert f"cannot write {tmp_path}: Is a directory" in output
    assert "expected" in kiln("explain", path, "--format=xml", status=2)
    assert "absent.bin" in kiln("explain", tmp_path / "absent.bin", status=2)


# It runs around the page, which may have no script of its own.
INSPECTOR = """<!DOCTYPE html><meta charset="utf-8"><pre></pre>
<iframe src="page.html" width="1200" height="800" onload="
  const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
  const within = (inner, outer) => {
    const a = inner.getBoundingClientRect(), b = outer.getBoundingClientRect();
    return a.width > 0 && a.left >= b.left && a.right <= b.right && a.top >= b.top &&
           a.bottom <= b.bottom;
  };
  all('tbody a')[0].click();
  document.querySelector('pre').textContent = JSON.stringify({
    tags: [...new Set(all('*').map(element => element.localName))],
    attributes: [...new Set(all('*').flatMap(element => element.getAttributeNames()))],
    title: page.querySelector('h1').textContent,
    names: all('tbody a').map(link => link.textContent),
    text: page.body.textContent,
    broken: all('a').filter(link => !page.querySelector(link.getAttribute('href'))).length,
    clicked: page.querySelector(':target').id,
    points: all('#plot circle').map(point => within(point, point.ownerSVGElement)),
    labels: all('#drawing a text').map(text => within(text, text.parentNode.children[1])),
    boxes: all('#drawing .box').map(box => within(box, box.ownerSVGElement)),
    corners: new Set(all('#drawing a').map(box => box.getAttribute('transform'))).size,
    edges: all('.edge').length,
    loops: all('.loop').length,
  })"></iframe>"""


@pytest.mark.slow
def test_the_page_shows_in_a_browser_and_names_stay_text(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("there is no Chromium")
    markup = "<img src=x onerror=alert(1)><script>'\"&amp;\\é漢</title></svg>"
    source = (
        "def model(x):\n with scope(markup + '\\x1b\\n'): return layers(x, x, x[0, 0] > 0)[0] + 1"
    )
    names = {"scope": jax.named_scope, "markup": markup, "layers": lambda x, w, _: layers(x, w, 3)}
    exec(compile(source, "<b>'file\".py", "exec"), names)
    explanation = jax_kiln.explain(names["model"], matrix() / N)
    assert explanation.kernels[0].name.startswith(markup + "??/")
    explanation.write_html(tmp_path / "page.html")
    (tmp_path / "inspector.html").write_text(INSPECTOR)

    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.run(
        [browser, *flags, "--dump-dom", (tmp_path / "inspector.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
    ).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.DOTALL)[1]))
    assert not {"img", "script", "b", "link"} & set(seen["tags"])
    assert not {"onerror", "src"} & set(seen["attributes"])
    assert seen["title"] == "jit_model"
    assert seen["names"] == [kernel.name for kernel in explanation.kernels]
    assert "<b>'file\".py:2" in seen["text"]
    assert (seen["broken"], seen["clicked"]) == (0, "g1")
    plotted = [kernel for kernel in explanation.kernels if 100 * kernel.flops > kernel.bytes]
    assert seen["points"] == [True] * len(plotted)
    assert seen["boxes"] == [True] * len(explanation.kernels) == [True] * seen["corners"]
    assert all(seen["labels"])
    assert seen["edges"] >= 3
    assert seen["loops"] >= 1
