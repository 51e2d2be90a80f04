"""Validates a config as an editor does."""

import json
import re

import jsonschema
import yaml

from docgen.outputs import SCHEMA

VALIDATOR = jsonschema.Draft7Validator(json.loads(SCHEMA.read_bytes()))


class Yaml12(yaml.SafeLoader):
    """With the core schema of YAML 1.2, in which 1e-3 is a number and 120_000 is not."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


for tag, pattern in {
    "null": "null|~|",
    "bool": "true|false",
    "int": "[-+]?[0-9]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?",
}.items():
    Yaml12.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"({pattern})$"), None)


def complaints(config):
    tree = yaml.load(config, Yaml12) if isinstance(config, str) else config
    errors = (error for error in VALIDATOR.iter_errors(tree) if error.instance != "???")
    return [f"{error.json_path}: {error.message:.300}" for error in errors]
