import pandas as pd

import benchmark
from tables import mixed


def test_a_folder_of_tables_becomes_a_leaderboard(tmp_path, monkeypatch):
    X, y = mixed("binary")
    X.assign(y=y).to_csv(tmp_path / "shops.csv", index=False)
    (tmp_path / "manifest.csv").write_text("name,task,target\nshops,binary,y\nlost,binary,y\n")
    (tmp_path / "peers.csv").write_text("table,contender,budget,error,fit_s\nshops,coin,1,0.5,0\n")
    options = f"{tmp_path} --budget 1 --out {tmp_path} --include {tmp_path}/peers.csv"
    monkeypatch.setattr("sys.argv", ["benchmark.py", *options.split()])
    benchmark.main()
    results = pd.read_csv(tmp_path / "results.csv", index_col="table")
    assert results["error"]["shops"] < 0.15
    assert "lost.csv" in results["failure"]["lost"]
    text = (tmp_path / "leaderboard.md").read_text()
    assert text.index("| automl@1 | 1 |") < text.index("| coin@1 |")

    monkeypatch.setattr(benchmark, "measure_apart", None)  # a second run has nothing left to fit
    benchmark.main()
    assert (tmp_path / "leaderboard.md").read_text() == text
