"""Update rules and mechanisms: state and inbox in, state and message out. No I/O."""
