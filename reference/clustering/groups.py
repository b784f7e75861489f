# ruff: noqa: F821 (these lines run in the notebook, and use its names)
centres, labels = k_means(scaled.to_numpy(), varieties)
for label, marker in zip(range(varieties), "ox^sv+d", strict=False):
    group = apples[np.asarray(labels) == label]
    plt.plot(group["grams"], group["sugar_percent"], marker)
in_units = centres * spread.to_numpy() + apples.mean().to_numpy()
plt.plot(*in_units.T, "k*", markersize=15, label="centres")
plt.xlabel("grams")
plt.ylabel("percent of sugar")
plt.legend()
plt.show()
