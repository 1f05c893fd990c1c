"""What checkpoints of earlier formats hold, in the present format."""

from typing import Any


def migrated_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew only the first rules for labels and held-out rows."""
    return {"split_version": 1} | schema


def migrated_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """This package's part of a checkpoint of any format that this version reads."""
    if entry["format_version"] > 1:
        return entry
    calibrator = None
    if stored := entry.get("calibration"):
        columns = stored["gold"] | {name: stored[name] for name in ("target", "sentence", "confidence", "correct")}
        calibrator = {
            "labels": entry["schema"]["labels"],
            "temperature": stored["temperature"],
            "items": {name: values.tolist() for name, values in columns.items()},
            "fingerprint": entry.get("calibrated_under", {}),
        }
    # Its transformers all pooled by the mean.
    return entry | {"schema": migrated_schema(entry["schema"]), "calibrator": calibrator, "sentence_modules": {}}
