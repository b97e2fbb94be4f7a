"""A 13-20-10-1 network against linear regression.

Usage: python network.py [CSV]. The file has a header, numeric columns, and the target last. The
default is Friedman's first regression problem, with 13 features.
"""

import sys

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import train_test_split

from briskfit import LinearRegression, plot
from briskfit.nn import Dense, Sequential

if len(sys.argv) > 1:
    table = pd.read_csv(sys.argv[1])
else:
    X, y = make_friedman1(1000, n_features=13, noise=0.5, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(target=y)
train, test = train_test_split(table, test_size=0.3, random_state=5)
# Every column goes to [0, 1], by the range of the training rows alone.
low, span = train.min(), (train.max() - train.min()).replace(0, 1)
train, test = (train - low) / span, (test - low) / span
X_train, y_train = train.iloc[:, :-1], train.iloc[:, -1]
X_test, y_test = test.iloc[:, :-1], test.iloc[:, -1]

network = Sequential(random_state=0)
network.add(Dense(20, input_dim=X_train.shape[1], activation="relu"))
network.add(Dense(10, activation="relu"))
network.add(Dense(1))
network.compile(optimizer="adam", loss="mse")
network.summary()
history = network.fit(X_train, y_train, epochs=1000, validation_data=(X_test, y_test))

figure, axes = plt.subplots(1, 3, figsize=(14, 4.5), layout="constrained")
plot.history(history, ax=axes[0]).set_title("Training")
models = {"Network": network, "Linear regression": LinearRegression().fit(X_train, y_train)}
for (name, model), ax in zip(models.items(), axes[1:], strict=True):
    print(f"{name}: test MSE {mean_squared_error(y_test, model.predict(X_test)):.5f}")
    plot.predicted_vs_actual(model, X_test, y_test, ax=ax).set_title(name)
figure.savefig("network.png")
