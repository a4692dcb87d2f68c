"""The typed schema: YAML in, one plain plan per agent out."""
