import shutil
import subprocess
from pathlib import Path

import pytest

from toy import CHECKOUT, read_json


@pytest.mark.full
def test_a_recipe_in_espnet1_s_manner_runs_from_stage_0_to_5(shared, tmp_path):
    recipe = shutil.copytree(Path(__file__).with_name("old_recipe"), tmp_path / "st1")
    for link in ("steps", "utils"):
        (recipe / link).symlink_to(CHECKOUT / "utils")
    command = ["./run.sh", "--ngpu", "0", "--corpus", shared / "mboshi-sample"]
    result = subprocess.run(command, cwd=recipe, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    assert all(word in result.stdout for word in ("BLEU|nrefs:1|case:lc", "Sum/Avg", "RTF: "))

    utts = read_json(recipe / "dump/train_sp/deltafalse/data_bpe.lc.rm_lc.json")["utts"]
    assert len(utts) == 60
    assert {(u["input"][0]["shape"][1], len(u["output"])) for u in utts.values()} == {(83, 2)}
    assert len(read_json(recipe / "exp/st/decode/data.json")["utts"]) == 10
    assert (recipe / "exp/lm/rnnlm.model.best").exists()
