"""A file that is cut short, inconsistent, too large or too new is refused in plain words."""

import copy
import io
import json
import os
import pickle
import random
import tracemalloc
import warnings
import zipfile
from contextlib import suppress
from functools import cache, reduce
from operator import getitem

import numpy as np
import pytest
from saved_models import CASES, answers, fitted, rows

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

# For a long run, set this and NUMBA_BOUNDSCHECK=1, with a NUMBA_CACHE_DIR of its own.
ROUNDS = int(os.environ.get("MIXTURA_FUZZ_ROUNDS", "40"))
JUNK = [None, True, -1, 0, 1, 2, 7, 2**31, 10**30, 0.5, 1e308, "", "a", "diag", [], [0], [[]], {}]
FAMILY, PARAMS = "fit_.model.family", "fit_.params.components"


@cache
def saved(name):
    file = io.BytesIO()
    mx.save(fitted(name), file)
    return file.getvalue()


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def zipped(members, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


def npy(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()


class Draft:
    """A saved file, opened for changes. Arrays stand in its JSON as themselves."""

    def __init__(self, name):
        parts = members(saved(name))
        head = parts.pop("model.json")
        pools = {key.removesuffix(".npy"): np.load(io.BytesIO(parts[key])) for key in parts}

        def inline(node):
            if node.get("type") != "array":
                return node
            flat = pools[node["dtype"]][node["start"] :][: np.prod(node["shape"], dtype=int)]
            return flat.reshape(node["shape"], order=node["order"]).copy()

        self.head = json.loads(head, object_hook=inline)

    def change(self, path, function):
        """`path` names attributes and positions from the model down."""
        owner, key = self.head, "model"
        for step in path.split("."):
            node = owner[key]
            if step.isdigit():
                owner, key = node if isinstance(node, list) else node["items"], int(step)
            else:
                owner, key = node["state" if step in node["state"] else "settings"], step
        owner[key] = function(owner[key]) if callable(function) else function
        return self

    def file(self):
        pools = {}

        def pooled(array):
            pool = pools.setdefault(array.dtype.name, [])
            node = {"dtype": array.dtype.name, "shape": array.shape, "start": sum(map(len, pool))}
            pool.append(array.ravel())
            return {"type": "array", "order": "C", **node}

        head = json.dumps(self.head, default=pooled)
        arrays = {f"{dtype}.npy": npy(np.concatenate(pool)) for dtype, pool in pools.items()}
        return zipped({"model.json": head, **arrays})


def refused(file, match):
    with pytest.raises(mx.ModelFileError, match=match):
        mx.load(file)


@pytest.mark.parametrize("name", CASES)
def test_an_unchanged_draft_loads(name):
    assert type(mx.load(Draft(name).file())) is type(fitted(name))


def test_a_file_that_was_zipped_again_loads():
    assert mx.load(zipped(members(saved("lda")), zipfile.ZIP_DEFLATED)).n_features_in_ == 3


@pytest.mark.parametrize(
    ("content", "match"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "not a model"),
        (pickle.dumps(print), "pickle.*joblib"),
        (zipped({"xl/workbook.xml": ""}).getvalue(), "not a model"),
        (zipped({"model.json": "[]"}).getvalue(), "not a model"),
        (zipped({"model.json": '{"format": "1"}'}).getvalue(), "not a model"),
        (zipped({"model.json": '{"format": 1}'}).getvalue(), "inconsistent"),
        (zipped({"model.json": "[" * 100_000}).getvalue(), "damaged"),
        (zipped({"model.json": b"\xff\xfe\xfd"}).getvalue(), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_file_is_named_and_refused(content, match, tmp_path):
    (tmp_path / "other.mixtura").write_bytes(content)
    refused(tmp_path / "other.mixtura", f"other.mixtura.*{match}")


def test_a_newer_format_is_refused_before_anything_else_is_read():
    head = json.dumps({"format": 99, "library": "9.1"})
    refused(
        zipped({"model.json": head, "float64.npy": "new"}), "format 99, from mixtura 9.1.*Upgrade"
    )


def test_every_truncation_is_refused():
    content = saved("tree_classifier")
    for length in [*range(2, len(content), 37), len(content) - 1]:
        refused(io.BytesIO(content[:length]), "cut short")


def test_a_changed_byte_is_refused_or_changes_nothing():
    content, rng = saved("tree_regressor"), random.Random(0)
    expected, n_refused = answers("tree_regressor", fitted("tree_regressor"), rows()), 0
    for at in [
        *range(len(content) - 400, len(content)),
        *rng.choices(range(len(content)), k=ROUNDS),
    ]:
        changed = bytearray(content)
        changed[at] ^= rng.randrange(1, 256)
        try:
            model = mx.load(io.BytesIO(changed))
        except mx.ModelFileError:
            n_refused += 1
        else:
            np.testing.assert_equal(answers("tree_regressor", model, rows()), expected)
    assert 100 < n_refused < 400  # many bytes of a zip's directory are never read


def header(shape, descr="<f8"):
    file = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, fields)
    return file.getvalue()


@pytest.mark.parametrize(
    ("member", "content", "method", "match"),
    [
        ("float64.npy", lambda: npy(np.zeros(2**22)), zipfile.ZIP_DEFLATED, "too large"),
        ("model.json", lambda: b" " * 2**25, zipfile.ZIP_DEFLATED, "too large"),
        ("float64.npy", lambda: npy(np.zeros(9)), zipfile.ZIP_BZIP2, "unknown method"),
        ("float64.npy", lambda: header((2**40,)) + bytes(8), zipfile.ZIP_STORED, "does not match"),
        ("float64.npy", lambda: header((-1,)), zipfile.ZIP_STORED, "does not match"),
        ("float64.npy", lambda: npy(np.array([print])), zipfile.ZIP_STORED, "does not match"),
        ("float64.npy", lambda: npy(np.zeros(3)), zipfile.ZIP_STORED, "beyond the end"),
        ("float16.npy", lambda: npy(np.zeros(3, "f2")), zipfile.ZIP_STORED, "belong to nothing"),
    ],
)
def test_a_member_that_lies_takes_no_memory(member, content, method, match):
    file = zipped(members(saved("lda")) | {member: content()}, method)
    tracemalloc.start()
    try:
        refused(file, match)
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def generator(pos):
    def mapping(**items):
        return {"type": "dict", "items": list(items.items())}

    state = mapping(key=np.ones(624, np.uint32), pos=pos)
    return {"type": "generator", "state": mapping(bit_generator="MT19937", state=state)}


def labels(*items):
    return {"type": "labels", "dtype": "str", "shape": [len(items)], "items": items}


@pytest.mark.parametrize(
    ("name", "path", "change", "match"),
    [
        ("gaussian_mixture", f"{FAMILY}.design_.column", lambda a: a + 4, "column.*points"),
        ("gaussian_mixture", f"{FAMILY}.design_.column", lambda a: a - 1, "column.*points"),
        ("gaussian_mixture", f"{FAMILY}.design_.scale", lambda a: a[:1], "scale.*shape"),
        ("gaussian_mixture", f"{FAMILY}.design_.scale", lambda a: a * 0, "scale.*range"),
        ("gaussian_mixture", f"{PARAMS}.mean", lambda a: np.tile(a, 2), "mean.*shape"),
        ("gaussian_mixture", f"{PARAMS}.mean", lambda a: a * np.nan, "mean.*range"),
        ("gaussian_mixture", f"{PARAMS}.whitener", lambda a: a[:1], "whitener.*shape"),
        ("gaussian_mixture", f"{PARAMS}.whitener", lambda a: -a, "positive definite"),
        ("gaussian_mixture", "fit_.params.gate.weights", lambda a: a[:1], "weights.*shape"),
        ("gaussian_mixture", "random_state", generator(10**6), "impossible state"),
        ("gaussian_mixture", "init", reduce(lambda a, _: [a], range(200), []), "nested"),
        ("gaussian_mixture", "init", {"type": "range", "items": [0, 10**15, 1]}, "too long"),
        ("gaussian_mixture", "init", {"kind": "os.system", "state": {}}, "does not know"),
        ("gaussian_mixture", "init", labels("x" * 10**5, *[""] * 10**5), "too long"),
        ("poisson_mixture", f"{PARAMS}.rates", lambda a: a[:, :1], "rates.*shape"),
        ("mixture", f"{FAMILY}.positions_.0.0", 40, "each column to one part"),
        ("mixture", f"{FAMILY}.families_", lambda parts: parts[::-1], "other columns"),
        ("mixture_regressor", f"{FAMILY}.linear_.kept", lambda a: a + 9, "kept.*points"),
        ("mixture_regressor", "fit_.params.gate.coef", lambda a: a[:, :1], "coef.*shape"),
        ("mixture_regressor", "family", "poisson", "settings do not ask"),
        ("mixture_classifier", "classes_", labels("a", "b", "c"), "settings do not ask"),
        ("bayes_classifier", "fit_.owner", lambda a: a + 1, "owner.*points"),
        ("bayes_of_levels", "fit_.family.codes_.0", lambda a: a[1:], "probabilities.*shape"),
        ("histogram_nb", "fit_.family.edges_.0", lambda a: a[::-1], "does not rise"),
        ("histogram_nb", "alpha", np.ones((2, 2)), "alpha must be"),
        ("ridge", "spectrum_.weight", 10**30, "weight.*not a number"),
        ("lda", "n_components", 10**9, "n_components"),
        ("lda", "fit_.tally.profile.skew", lambda a: a[:1], "skew.*shape"),
        ("ridge", "coef_", lambda a: a[1:], "coef_.*shape"),
        ("tree_regressor", "tree_.children_right", lambda a: a * 0, "child is out of place"),
        ("tree_regressor", "tree_.feature", lambda a: a * 2 + 1, "names no column"),
        ("tree_regressor", "tree_.left_levels", lambda a: a[:, :0], "lacks some levels"),
        ("bagging_classifier", "estimators_features_.0", lambda a: a[1:], "other columns"),
        ("adaboost", "estimator_weights_", lambda a: a[1:], "weights_.*shape"),
        ("adaboost_of_bayes", "estimators_.0.classes_", labels("no", "zzz"), "other classes"),
        ("thresholded", "positive_", "maybe", "not one of its classes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_inconsistent_part_is_named(name, path, change, match):
    refused(Draft(name).change(path, change).file(), f"inconsistent.*{match}")


def places(node, path=()):
    if isinstance(node, list | dict):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*path, key)
            yield from places(node[key], (*path, key))


def damaged(array, rng):
    axis = rng.randrange(array.ndim)
    one_changed = array.copy()
    if array.size:
        values = [np.nan, np.inf, 0, -1, 1e300] if array.dtype.kind == "f" else [0, 1, -2, 9, 2**30]
        one_changed.flat[rng.randrange(array.size)] = np.array(rng.choice(values)).astype(
            array.dtype
        )
    return rng.choice(
        [
            one_changed,
            one_changed,
            np.delete(array, slice(1), axis),
            np.concatenate([array, array], axis),
            array[None],
            array.T,
            np.zeros_like(array, rng.choice(["int32", "int64", "float32", "float64", "bool"])),
        ]
    )


def mutate(head, rng):
    every = list(places(head))
    arrays = [path for path in every if isinstance(reduce(getitem, path, head), np.ndarray)]
    *above, key = path = rng.choice(rng.choice([every, arrays or every]))
    owner = reduce(getitem, above, head)
    if isinstance(owner[key], np.ndarray) and rng.random() < 0.9:
        owner[key] = damaged(owner[key], rng)
    elif rng.random() < 0.2:
        del owner[key]
    else:
        other = reduce(getitem, rng.choice(every), head)
        owner[key] = copy.deepcopy(rng.choice([other, rng.choice(JUNK)]))
    return path


@pytest.mark.parametrize("name", CASES)
def test_a_mutated_file_is_refused_or_usable(name):
    """A model that loads may give other answers, or refuse the rows, but must not break."""
    table, n_refused, n_answered = rows(10), 0, 0
    for seed in range(ROUNDS):
        draft, rng = Draft(name), random.Random(f"{name} {seed}")
        paths = [mutate(draft.head, rng) for _ in range(rng.choice([1, 1, 2]))]
        try:
            model = mx.load(draft.file())
        except mx.ModelFileError:
            n_refused += 1
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                repr(model.summary())
                with suppress(ValueError):
                    answers(name, model, table)
                    n_answered += 1
        except Exception as error:
            error.add_note(f"With seed {seed}, after changes to {paths}")
            raise
    assert n_refused > ROUNDS / 2
    assert n_answered > 0  # or refusing every file would pass
