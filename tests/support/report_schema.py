"""Holds reports against share/report.schema.json."""
import json
from pathlib import Path
from typing import Any

import jsonschema

Report = dict[str, Any]

SCHEMA = json.loads((Path(__file__).resolve().parents[2] / "share/report.schema.json").read_text())


def closed(node: Any) -> Any:
    """The published schema allows fields of later versions. This version must describe all of its own."""
    if not isinstance(node, dict):
        return node
    copy = {key: closed(value) for key, value in node.items()}
    return {"additionalProperties": False, **copy} if "properties" in node else copy


PUBLISHED = jsonschema.Draft202012Validator(SCHEMA)
STRICT = jsonschema.Draft202012Validator(closed(SCHEMA))


def valid_report(text: str) -> Report:
    report: Report = json.loads(text)
    errors = [f"{error.json_path}: {error.message[:200]}" for error in STRICT.iter_errors(report)]
    assert not errors, errors[:5]
    return report
