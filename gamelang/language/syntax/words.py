"""The keywords and built-in names of the language. A `RESERVED` word cannot be a name, and is quoted as a label."""

DECLARATION_KEYWORDS = frozenset(
    {"game", "param", "actions", "state", "chance", "let", "transition", "reward", "duration", "signal", "horizon"}
    | {"discount", "strategy", "automaton", "learner", "family", "classifier", "import"}
)
KEYWORDS = (
    DECLARATION_KEYWORDS
    | {"when", "if", "then", "else", "match", "and", "or", "not", "in", "for", "while", "true", "false"}
    | {"memory", "play", "update", "class", "node", "plays", "each"}
)
SOFT_KEYWORDS = frozenset({"until"})  # each starts a declaration, and is an ordinary name anywhere else
BUILT_IN_NAMES = frozenset({"t", "me", "other", "step", "episode", "bool", "_"})
RESERVED = KEYWORDS | BUILT_IN_NAMES
OBJECTIVES = ("horizon", "discount")  # the settings that `--set` can give or clear
# The functions whose first argument is a path, provided that they are given at least this many.
FILE_READERS = {"table": 1, "replay": 2, "context": 2}
