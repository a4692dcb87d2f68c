"""The typed schema: YAML in, validated options out."""
