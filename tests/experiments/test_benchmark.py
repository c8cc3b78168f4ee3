import pandas as pd

import benchmark
from tables import mixed


def test_a_folder_of_tables_is_ranked_beside_published_errors(tmp_path, monkeypatch, capsys):
    X, y = mixed("binary")
    X.assign(y=y).to_csv(tmp_path / "shops.csv", index=False)
    (tmp_path / "manifest.csv").write_text("name,task,target\nshops,binary,y\n")
    (tmp_path / "peers.csv").write_text("table,contender,error\nshops,coin,0.5\nother,coin,0.5\n")
    options = f"{tmp_path} --contenders sklearn-forest --cores 1 --out {tmp_path}/study --include"
    monkeypatch.setattr("sys.argv", ["benchmark.py", *options.split(), f"{tmp_path}/peers.csv"])
    benchmark.main()
    assert pd.read_csv(tmp_path / "study/runs.csv")["error"].item() < 0.15
    assert "| coin | 0.8 |" in capsys.readouterr().out
