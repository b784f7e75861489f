import pytest

from tests import scores


def test_a_changed_score_needs_a_new_version_and_then_a_new_record(tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "RECORDS", tmp_path)
    monkeypatch.setenv("RECORD_SCORES", "1")
    scores.assert_as_recorded("class", {"ada": [1, None]})
    with pytest.raises(AssertionError, match="raise SCORING_VERSION"):
        scores.assert_as_recorded("class", {"ada": [0, None]})

    monkeypatch.delenv("RECORD_SCORES")
    scores.assert_as_recorded("class", {"ada": [1, None]})
    monkeypatch.setattr(scores, "SCORING_VERSION", "next")
    with pytest.raises(AssertionError, match="RECORD_SCORES"):
        scores.assert_as_recorded("class", {"ada": [0, None]})
