import json
import os


def K(name, default):
    return json.loads(os.environ.get("K") or "{}").get(name, default)
