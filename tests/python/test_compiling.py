"""Sources, options, shared libraries and the disk cache."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import stridegen
from stridegen import _cache, _core

ANSWER = "const N = 42\nkernel answer(out Y: f64[]) { Y[] = N }\n"
IMPORTER = 'import "n.te"\nkernel answer(out Y: f64[]) { Y[] = N }\n'
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="--emit shared needs a linker")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STRIDEGEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compilations(monkeypatch):
    """Grows by one for each run of the whole compiler."""
    runs = []

    class Counting(_core.Compiler):
        def compile(self):
            runs.append(1)
            return super().compile()

    monkeypatch.setattr(_core, "Compiler", Counting)
    return runs


def test_an_error_has_its_place_its_line_and_a_caret():
    with pytest.raises(stridegen.CompileError) as raised:
        stridegen.compile("\nkernel f(out Y: f32[]) { Y[] = Z }")
    place, line, caret = str(raised.value).splitlines()
    assert place.startswith("<string>:2:32: error: Z")
    assert line[caret.index("^")] == "Z"


def test_an_error_in_an_import_names_that_file(tmp_path):
    (tmp_path / "main.te").write_text(IMPORTER)
    (tmp_path / "n.te").write_bytes(b"const N = \xff")
    with pytest.raises(stridegen.CompileError, match=r"n\.te:1:11"):
        stridegen.load(tmp_path / "main.te")


def test_warnings_come_from_the_cache_too():
    for _ in range(2):
        with pytest.warns(stridegen.CompileWarning, match="<string>:1:.*warning") as caught:
            stridegen.compile("kernel f(unused: f32, out Y: u8[]) { Y[] = 1 }")
        assert caught[0].filename == __file__


def test_bad_options(tmp_path):
    for options, error, message in [
        ({"target": "cuda"}, ValueError, "'cpu', 'opencl' or 'vulkan'"),
        ({"target": None}, TypeError, "target"),
        ({"cpu": "avx2"}, ValueError, "x86-64-v3"),
        ({"defines": {"M": 1}}, ValueError, "no const or type named M"),
        ({"defines": {"N": [1]}}, TypeError, "define"),
        ({"defines": {"N": "1 +"}}, stridegen.CompileError, "N"),
    ]:
        with pytest.raises(error, match=message):
            stridegen.compile(ANSWER, **options)
    with pytest.raises(TypeError, match="load"):
        stridegen.compile(tmp_path)
    with pytest.raises(FileNotFoundError):
        stridegen.load(tmp_path / "absent.te")
    with pytest.raises(stridegen.CompileError, match="no kernel"):
        stridegen.compile("")
    with pytest.raises(ValueError, match="undefined symbol: elsewhere.*RTLD_GLOBAL"):
        stridegen.compile(
            "extern function elsewhere(out Y: i32[]) kernel f(out Y: i32[]) { call elsewhere(Y) }"
        )


def test_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "réponse 1.te"
    path.write_text(ANSWER, encoding="utf-8-sig", newline="\r\n")
    assert stridegen.load(path).answer() == 42


def test_it_runs_the_object_that_the_command_writes(tmp_path, cache, command):
    (tmp_path / "answer.te").write_text(ANSWER)
    command("compile", "answer.te", "--cpu", "native", "--prefix", "py_")
    stridegen.load(tmp_path / "answer.te")
    (entry,) = cache.iterdir()
    assert entry.read_bytes()[_cache.CHECKSUM_BYTES :] == (tmp_path / "answer.o").read_bytes()


def test_each_option_is_part_of_the_key(cache, compilations):
    options = [{}, {"defines": {"N": 1e-6}}, {"cpu": "native,native"}, {"target": "vulkan"}]
    for each in [*options, {"target": "vulkan", "relaxed_floats": True}] * 2:
        stridegen.compile(ANSWER.replace("42", "4.2"), **each)
    assert len(compilations) == 5
    assert stridegen.compile(ANSWER, defines={"N": np.int8(-3)}).answer() == -3


def test_an_edited_source_or_import_is_compiled_again(tmp_path, cache):
    main, beside, searched = tmp_path / "main.te", tmp_path / "n.te", tmp_path / "lib" / "n.te"
    searched.parent.mkdir()

    def answer_after(path, text):
        path.write_text(text)
        os.utime(path, (0, 0))
        return stridegen.load(main, import_dirs=[searched.parent]).answer

    main.write_text(IMPORTER)
    first = answer_after(searched, "const N = 1")
    assert answer_after(searched, "const N = 2")() == 2
    assert answer_after(beside, "const N = 3")() == 3
    assert answer_after(main, IMPORTER.replace("= N", "= -N"))() == -3
    assert first() == 1
    with pytest.raises(ValueError, match="an import has changed"):
        first.explain()
    with pytest.raises(ValueError, match="an import has changed"):
        pickle.loads(pickle.dumps(first))


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-1], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:], bytes.lower],
)
def test_a_damaged_entry_is_replaced(cache, compilations, damage):
    stridegen.compile(ANSWER)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert stridegen.compile(ANSWER).answer() == 42
    assert entry.read_bytes() == whole and len(compilations) == 2


def test_an_entry_under_another_key_is_not_used(cache):
    stridegen.compile(ANSWER)
    (first,) = cache.iterdir()
    stridegen.compile(ANSWER, defines={"N": 1})
    (second,) = set(cache.iterdir()) - {first}
    second.replace(first)
    assert stridegen.compile(ANSWER).answer() == 42


def test_another_compiler_or_processor_has_other_entries(cache, compilations, monkeypatch):
    def identity_for(cpu):
        return _core.Compiler(b"", b"", [], [], "cpu", [cpu], False).identity()

    assert b"GNU" in identity_for("native")  # the note that holds the build ID
    assert b"+sse2" in identity_for("native") and b"+sse2" not in identity_for("x86-64")
    stridegen.compile(ANSWER)
    monkeypatch.setattr(_core.Compiler, "identity", lambda self: b"another")
    stridegen.compile(ANSWER)
    assert len(compilations) == 2


def test_another_users_entry_is_not_used(cache, compilations, monkeypatch):
    stridegen.compile(ANSWER)
    if os.geteuid() == 0:
        os.chown(next(cache.iterdir()), 12345, 12345)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
    stridegen.compile(ANSWER)
    assert len(compilations) == 2


def test_a_folder_that_cannot_be_written(cache):
    cache.write_text("a file, where the folder should be")
    assert stridegen.compile(ANSWER).answer() == 42


def test_the_least_recently_used_entry_goes(cache, compilations, monkeypatch):
    stridegen.compile(ANSWER, defines={"N": 1})
    size = max(next(cache.iterdir()).stat().st_size, _cache.BLOCK_BYTES)
    monkeypatch.setattr(_cache, "MAX_BYTES", 5 * size // 2)
    (cache / "notes.txt").write_bytes(bytes(9 * size))
    for value in 2, 1, 3, 1:
        stridegen.compile(ANSWER, defines={"N": value})
    assert len(compilations) == 3 and len(list(cache.glob("*.kernels"))) == 2
    assert (cache / "notes.txt").exists()


def test_several_writers(cache):
    program = f"""if True:
        import stridegen
        for n in range(8):
            assert stridegen.compile({ANSWER!r}, defines={{"N": n}}).answer() == n"""
    writers = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert [entry.suffix for entry in cache.iterdir()] == [".kernels"] * 8


@needs_cc
def test_a_shared_library_is_not_compiled_and_never_stale(tmp_path, cache, command):
    (tmp_path / "answer.te").write_text(ANSWER)
    loaded = []
    for value in 1, 2:
        command(
            "compile", "answer.te", "--emit", "shared", "--prefix=my_", f"-DN={value}", "-o", "new"
        )
        shutil.copyfile(
            tmp_path / "new" / "answer.so", tmp_path / "answer.so"
        )  # over the old bytes
        loaded.append(stridegen.load(tmp_path / "answer.so"))
    assert [each.answer() for each in loaded] == [1, 2] and not cache.exists()
    assert pickle.loads(pickle.dumps(loaded[1])).answer() == 2
    with pytest.raises(ValueError, match="has changed"):
        pickle.loads(pickle.dumps(loaded[0]))
    assert "<svg" in loaded[0].answer.explain().svg
    with pytest.raises(ValueError, match="already compiled"):
        stridegen.load(tmp_path / "answer.so", defines={"N": 3})
    (tmp_path / "cut.so").write_bytes((tmp_path / "answer.so").read_bytes()[:5000])
    with pytest.raises(ValueError, match="cannot load .*cut.so"):
        stridegen.load(tmp_path / "cut.so")


@needs_cc
def test_a_shared_library_finds_its_externs_beside_it(tmp_path, command):
    (tmp_path / "answer.c").write_text("void answer(int* y) { *y = 42; }")
    subprocess.run("cc -shared -fPIC answer.c -o libanswer.so".split(), cwd=tmp_path, check=True)
    (tmp_path / "ask.te").write_text(
        "extern function answer(out Y: i32[]) kernel ask(out Y: i32[]) { call answer(Y) }"
    )
    flags = "--link=-L.", "--link=-lanswer", "--link=-Wl,-rpath,$ORIGIN"
    command("compile", "ask.te", "--emit", "shared", *flags)
    assert stridegen.load(tmp_path / "ask.so").ask() == 42


def test_another_library_is_refused():
    with pytest.raises(ValueError, match="no kernel that stridegen made"):
        stridegen.load(np._core._multiarray_umath.__file__)


def test_the_command_needs_no_linker(tmp_path, command):
    (tmp_path / "answer.te").write_text(ANSWER)
    assert "= 42" in command("run", "answer.te", PATH="")
    assert stridegen.__version__ in command("--version")


@pytest.mark.skipif(not (Path(stridegen.__file__).parent / "share").exists(), reason="no wheel")
def test_the_cmake_package_is_there(command):
    assert (Path(command("--cmake-dir").strip()) / "stridegen-config.cmake").exists()
