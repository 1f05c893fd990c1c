"""What checkpoints of earlier formats hold, in the present format."""

from typing import Any

import numpy as np

from uq_nlp.arrays import per_sentence


def migrated_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only the first rules for labels and held-out rows."""
    return {"split_version": 1} | schema


def migrated_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """This package's part of a checkpoint of any format that this version reads."""
    if entry["format_version"] > 1:
        return entry
    calibrator = entry.get("calibration") and _calibrator(entry)
    # Its transformers all pooled by the mean.
    return entry | {"schema": migrated_schema(entry["schema"]), "calibrator": calibrator, "sentence_modules": {}}


def _calibrator(entry: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no OOD scores, groups or entities, and of a wrong answer only its confidence."""
    stored = entry["calibration"]
    gold = {name: values.tolist() for name, values in stored["gold"].items()}
    target, sentence, confidence, correct = (
        stored[name].cpu().numpy() for name in ("target", "sentence", "confidence", "correct")
    )
    lengths = np.unique(sentence, return_counts=True)[1]
    items = {
        "gold": gold,
        "top": {
            "prob": confidence.tolist(),
            "mass": np.where(correct, gold["mass"], 0).tolist(),
            "rank": [1] * len(target),
        },
        "target": target.tolist(),
        "prediction": np.where(correct, target, -1).tolist(),
        "sentence": sentence.tolist(),
        "unit": sentence.tolist(),
        "ood_score": np.repeat(per_sentence(1 - confidence, sentence), lengths).tolist(),
        "entities": None,
        "exact": None,
    }
    return {
        "task": entry["schema"]["task"],
        "labels": entry["schema"]["labels"],
        "temperature": stored["temperature"],
        "bias": None,
        "ood_score": "confidence",
        "items": items,
        "fingerprint": entry.get("calibrated_under", {}),
    }
