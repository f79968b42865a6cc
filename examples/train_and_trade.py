"""From tail labels to a long/short portfolio.

Run it in a folder made by `label-pipeline init`, after `label-pipeline run`. Needs scikit-learn.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from label_pipeline import load_labels, read_prices
from label_pipeline.training import (
    WalkForward,
    label_auc,
    long_short_portfolio,
    out_of_sample_scores,
)

prices = read_prices("data/sample_prices.csv").pivot(index="date", columns="symbol")["adj_close"]

# Each feature uses prices up to its own date, and is ranked among that date's stocks.
past = {f"return_{days}": prices / prices.shift(days) for days in (21, 63, 252)}
past["volatility"] = np.log(prices).diff().rolling(63).std()
features = pd.DataFrame({name: wide.rank(axis=1, pct=True).stack() for name, wide in past.items()})

# Drop rows for lacking features, never for lacking a label: that would choose by the future.
data = load_labels("quarter_tails").join(features.dropna(), on=["date", "symbol"], how="inner")
X, y = data[features.columns], data["label"]

model = make_pipeline(StandardScaler(), LogisticRegression())
cv = WalkForward(data, n_splits=5, embargo=5)
print("AUC by fold:", cross_val_score(model, X, y, cv=cv, scoring=label_auc).round(3))

scores = out_of_sample_scores(model, X, y, cv)
positions, returns = long_short_portfolio(scores, prices, n=4, rebalance="ME", entry_delay=1)
print(f"Mean monthly return before costs: {returns['long_short'].mean():.2%}")

figure = Figure(figsize=(8, 4), layout="constrained")
axes = figure.add_subplot(title="Long 4, short 4, out of sample", ylabel="Growth of 1")
axes.plot(returns["end"], (1 + returns["long_short"]).cumprod())
figure.savefig("portfolio.png")
print("Wrote portfolio.png")
