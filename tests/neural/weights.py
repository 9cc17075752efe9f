"""Random weights in the layout of the hub's file, so that tests download nothing."""

import numpy as np
from safetensors.numpy import save_file

from orsis.neural.architecture import CONVOLUTIONS, STEM
from orsis.neural.backbone import WEIGHTS_FILE


def write_weights(folder, seed=0):
    random, stored = np.random.default_rng(seed), {}
    for each in CONVOLUTIONS:
        shape, count = (16, 3, 3, 3) if each is STEM[0] else each.shape, each.shape[0]
        stored[f"{each.name}.weight"] = random.normal(0, np.sqrt(1.5 / np.prod(shape[1:])), shape)
        if each.norm:
            for part, usual in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
                stored[f"{each.norm}.{part}"] = usual + random.normal(0, 0.05, count)
        else:
            stored[f"{each.name}.bias"] = np.ones(count)
    folder.mkdir(exist_ok=True)
    save_file({name: values.astype(np.float32) for name, values in stored.items()}, folder / WEIGHTS_FILE)
    return folder
