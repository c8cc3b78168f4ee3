import re
import shutil
import subprocess
import sys
from importlib import resources
from pathlib import Path

import automl

GUIDE = (Path(__file__).parents[2] / "docs" / "adding-a-learner.md").read_text("utf-8")
PROGRAM = """
import automl, numpy as np
rng = np.random.default_rng(0)
X = rng.integers(5, size=(300, 2)) / 2
values = X[:, 0] + 3 * (X[:, 1] == 1) + rng.normal(size=300) / 4
options = {"cv": 3, "ensemble": "stacking", "verbose": False}
for y in (values, np.digitize(values, [0.8, 2.5])):
    model = automl.fit(X, y, algorithms=["bin_means", "linear"], max_trials=4, **options)
    assert model.leaderboard().query("algorithm == 'bin_means'")["weight"].sum() > 0
    model.save("model.automl")
    loaded = automl.load("model.automl")
    assert (loaded.predict(X) == model.predict(X)).all()
    refitted = loaded.refit(X[:200], y[:200])
    assert refitted.leaderboard().query("algorithm == 'bin_means'")["weight"].sum() > 0
    assert np.corrcoef(refitted.predict(X[200:]), y[200:])[0, 1] > 0.6
"""


def test_a_learner_is_one_module_and_one_toml_file(tmp_path):
    package = shutil.copytree(Path(automl.__file__).parent, tmp_path / "automl")
    spaces = resources.files("automl.search_spaces")
    shutil.copytree(spaces, package / "search_spaces", dirs_exist_ok=True)
    module, space = re.findall(r"```(?:py|toml)\n(.*?)```", GUIDE, re.DOTALL)
    (package / "learners" / "algorithms" / "bin_means.py").write_text(module)
    (package / "search_spaces" / "bin_means.toml").write_text(space)
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, check=True)
