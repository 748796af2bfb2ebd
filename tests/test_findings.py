import copy
import pickle

from mixtura.exceptions import RowError
from mixtura.findings import Finding, Setting, Text, message_of, worded

REMEDY = Text("Raise ", Setting("max_iter"), ", or use ", Setting("covariance_type", "diag"), ".")
FINDING = Finding("not_converged", "It stopped.", REMEDY, component=1, column="x", rows=[3])


def test_a_finding_is_its_sentences():
    assert FINDING == "It stopped. Raise max_iter, or use covariance_type='diag'."
    assert Finding("constant", "It is constant.") == "It is constant."


def test_settings_can_be_put_in_other_words():
    flagged = worded(FINDING, lambda setting: f"--{setting.name}")
    assert flagged == "It stopped. Raise --max_iter, or use --covariance_type."


def test_copies_keep_the_record():
    for twin in (copy.deepcopy(FINDING), pickle.loads(pickle.dumps(FINDING)), FINDING.but()):
        assert (twin, twin.parts, twin.fields()) == (FINDING, FINDING.parts, FINDING.fields())
    assert pickle.loads(pickle.dumps(ValueError(REMEDY))).args[0].parts == REMEDY.parts


def test_an_error_keeps_its_row_and_its_settings_apart_from_its_words():
    error = pickle.loads(pickle.dumps(RowError("x has inf", 3, Text("Set ", Setting("tol"), "."))))
    assert str(error) == "x has inf in row 3. Set tol."
    assert worded(message_of(error), lambda part: part.name.upper()) == "x has inf in ROW. Set TOL."
