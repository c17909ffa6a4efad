"""What a researcher would write in place of medfeat, with scikit-image and scikit-learn."""

import av
import numpy as np
import pandas
from PIL import Image
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

IMPORTS = {
    "extract": "import av, pandas, PIL.Image, skimage.feature as f; f.graycomatrix",
    "learn": "import sklearn.linear_model, sklearn.pipeline",
}
PROPERTIES = ("contrast", "dissimilarity", "homogeneity", "ASM", "energy", "correlation")


def still_features(path):
    grey = np.asarray(Image.open(path).convert("L"))
    return _texture(grey, grey, np.zeros((1, 2), int), grey.shape)[0]


def video_features(path, bag, frames):
    """Given the field and the grid for nothing."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _, frame in zip(range(frames), container.decode(video=0), strict=False):
            grey = frame.to_ndarray(format="gray")
            values = _texture(grey, grey[bag.field], bag.windows[:, 1:], bag.size)
            yield np.concatenate([values.mean(axis=0), values.std(axis=0)])


def _texture(grey, inside, corners, size):
    """Codes the frame once and batches the GLCMs."""
    (rows, columns), (top, left) = size, corners.min(axis=0)
    bottom, right = corners.max(axis=0) + size
    low, high = np.percentile(inside, [0.5, 99.5])
    table = np.rint(255 * np.clip((np.arange(256) - low) / max(high - low, 1), 0, 1))
    scaled = table.astype(np.uint8)[grey[top:bottom, left:right]]
    codes = local_binary_pattern(scaled, 16, 5, "uniform").astype(np.uint8)
    boxes = [np.s_[y : y + rows, x : x + columns] for y, x in corners - (top, left)]
    lbp = np.array([np.bincount(codes[box][5:-5, 5:-5].ravel(), minlength=18) for box in boxes])
    levels, angles = scaled >> 5, np.arange(4) * np.pi / 4
    matrices = [graycomatrix(levels[box], [1], angles, 8, True, True) for box in boxes]
    joined = np.concatenate(matrices, axis=2)
    glcm = [graycoprops(joined, name).mean(axis=1) for name in PROPERTIES]
    return np.column_stack([lbp / lbp[0].sum(), *glcm])


def after_features(command, table, output):
    """The rest of each command, which for `evaluate` has no calibration, intervals or report."""
    x, y = table.select_dtypes("float32").to_numpy(), table["label"].to_numpy(str)
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    if command == "extract":
        return lambda: table.to_csv(output)
    if command == "train":
        return lambda: model.fit(x, y)
    if command == "predict":
        model.fit(x, y)
        return lambda: pandas.DataFrame(model.predict_proba(x)).to_csv(output)

    def evaluate():
        folds = StratifiedGroupKFold(6)
        scores = cross_val_predict(
            model, x, y, groups=table["patient"], cv=folds, method="decision_function"
        )
        pandas.Series(scores).to_csv(output)
        return roc_auc_score(y, scores), balanced_accuracy_score(y == max(y), scores > 0)

    return evaluate
