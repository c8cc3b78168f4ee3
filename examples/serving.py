"""A small model in an ONNX file, run without automl. It needs the onnx extra.

The table is from Efron, Hastie, Johnstone and Tibshirani (2004), and scikit-learn bundles it.
"""

import onnxruntime
from sklearn.datasets import load_diabetes

import automl

table = load_diabetes(as_frame=True).frame
train, new = table[:400], table[400:405]

model = automl.fit(train, "target", time_budget=10)
small = model.distill(train)
small.to_onnx("diabetes.onnx")

# From here on, any language with an ONNX runtime will do.
session = onnxruntime.InferenceSession("diabetes.onnx")
inputs = {each.name: new[[each.name]].to_numpy(float) for each in session.get_inputs()}
[predictions] = session.run(["prediction"], inputs)
print("ONNX:  ", predictions.round(1))
print("Python:", small.predict(new).round(1))
