"""Reduces a photograph to a few colours with k-means."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

from briskfit import KMeans

photo = load_sample_image("china.jpg")
pixels = photo.reshape(-1, 3).astype(np.float32) / 255

figure, axes = plt.subplots(2, 2, figsize=(10, 7.2), layout="constrained")
axes[0, 0].imshow(photo)
axes[0, 0].set_title("Original")
for colors, ax in zip([64, 16, 4], axes.flat[1:], strict=True):
    model = KMeans(colors, random_state=0).fit(pixels)
    print(f"{colors} colours: RMS error {np.sqrt(model.inertia_ / pixels.size):.3f}")
    ax.imshow(model.cluster_centers_[model.labels_].reshape(photo.shape))
    ax.set_title(f"{colors} colours")
for ax in axes.flat:
    ax.set_axis_off()
figure.savefig("photo_colors.png")
