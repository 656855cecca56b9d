"""Draws docs/images/split.png: where yesterday's test users are, once the table has grown."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

import hashlayer as hl

ROWS, COLUMNS, ADDED = 20, 50, 100
USERS = ROWS * COLUMNS
COLORS = {
    "was in training": "#e3e6ea",
    "was in test, and still is": "#1f6fb4",
    "was in test, and now in training": "#e8590c",
}


def shuffled(count):
    return np.random.default_rng(0).permutation(count) >= 0.8 * count


def hashed(count):
    return hl.ids.split(range(count), [0.8, 0.2], salt="v1") == 1


def draw(axes, name, is_test):
    before, after = is_test(USERS), is_test(USERS + ADDED)[:USERS]
    leaked = before & ~after
    states = (before.astype(int) + leaked).reshape(ROWS, COLUMNS)
    colors = ListedColormap(list(COLORS.values()))
    axes.pcolormesh(states, cmap=colors, vmin=0, vmax=2, edgecolors="white", linewidth=0.6)
    axes.set(aspect="equal", title=f"{name}: {leaked.sum()} of {before.sum()} test users leak")
    axes.set_axis_off()


if __name__ == "__main__":
    plt.rcParams |= {"font.size": 9, "axes.titlesize": 10}
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 2.35), layout="constrained")
    draw(left, "A seeded shuffle", shuffled)
    draw(right, "hl.ids.split", hashed)
    figure.suptitle(f"The same {USERS:,} users, split 80/20 again after {ADDED} more have joined")
    patches = [Patch(color=color, label=label) for label, color in COLORS.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(Path(__file__).parents[2] / "docs/images/split.png", dpi=110)
