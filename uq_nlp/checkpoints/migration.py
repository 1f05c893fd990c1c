"""What checkpoints and calibrators of earlier formats hold, in the present format."""

from typing import Any

import numpy as np

from uq_nlp.outputs.arrays import per_sentence


def migrated_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """This package's part of a checkpoint of any format that this version reads."""
    if entry["format_version"] < 2:
        calibrator = entry.get("calibration") and _calibrator(entry)
        # Its transformers all pooled by the mean.
        entry = entry | {"calibrator": calibrator, "sentence_modules": {}}
    if entry["format_version"] < 3:
        entry = entry | {
            "splits": _splits(entry["schema"], {}),
            "calibrator": entry["calibrator"] and migrated_calibrator(entry["calibrator"]),
            "calibrated_in": entry["config"].get("trainer", {}).get("precision"),
        }
    return entry


def migrated_data_state(state: dict[str, Any]) -> dict[str, Any]:
    """What a checkpoint holds of a DataModule for the user's own files."""
    return state if "splits" in state else state | {"splits": _splits(state["schema"], state.get("held_out") or {})}


def _splits(schema: dict[str, Any], digests: dict[str, str]) -> dict[str, Any]:
    """Formats 1 and 2 name the rules that chose their rows. Those rules find them again once the files are read."""
    return {"digests": digests, "split_version": schema.get("split_version", 1)}


def migrated_calibrator(stored: dict[str, Any]) -> dict[str, Any]:
    """Before checkpoint format 3 and calibrator format 2, the items had only their likeliest label and their own."""
    items = {"runners_up": None, "num_likely_wrong": None} | stored["items"]
    return {"guarantee": "exact", "obeys_scheme": False, "group_column": None} | stored | {"items": items}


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
