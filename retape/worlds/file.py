"""What a world file holds. docs/world-file.md explains each key."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from retape.base.documents import Strict
from retape.worlds.values import Row

FORMAT = 1
Place = tuple[str | int, ...]
Action = Literal["read", "list", "create", "update", "delete", "write"]
EVERY_WRITE = "*"  # in `survives`
EVERY_FIELD, NEW_RECORDS = "*", "+"  # in `unsettles`
Positive = Annotated[int, Meta(ge=1)]


class Input(Strict, frozen=True):
    """What the recordings passed for one parameter. Anything else is a miss."""

    required: bool = False
    kinds: tuple[str, ...] = ()
    values: tuple[Any, ...] | None = None
    between: tuple[int | float, int | float] | None = None
    longest: int | None = None


class Answer(Strict, frozen=True):
    """A response. Text that begins with `=` is an expression."""

    status: Annotated[int, Meta(ge=200, le=599)]
    headers: dict[str, Any] = {}
    body: Any = None
    form: str = "json"  # how the body is written. See forms.py.


class Case(Strict, frozen=True):
    """An outcome other than the usual one, which changes nothing. Without an `answer` it is a miss."""

    when: str
    answer: Answer | None = None
    despite: tuple[str, ...] = ()  # those of the route's `only_if` that need not hold
    evidence: str = ""


class Related(Strict, frozen=True):
    """Another record that a call names, or that its own record refers to."""

    table: str
    at: tuple[str, ...] = ()
    sets: dict[str, Any] | None = None  # None: a write leaves all of it unknown
    seen_with: tuple[str, ...] | None = None  # the inputs for which that is known, if not all
    evidence: str = ""


class Filter(Strict, frozen=True):
    """Each list holds the tests that fit the recordings. They must agree."""

    tests: tuple[str, ...] = ()
    switches: dict[str, tuple[str, ...]] = {}  # for values with a meaning of their own, such as `all`
    absent: tuple[str, ...] = ()
    values: tuple[str, ...] | None = None  # any other may be refused or ignored
    evidence: str = ""


class Paging(Strict, frozen=True):
    """The first four name parameters."""

    size: str = ""
    page: str = ""
    offset: str = ""
    cursor: str = ""
    first_page: int = 1
    cursor_is_key: bool = False
    usual_size: Positive | None = None
    most: Positive | None = None  # a larger size is cut to this
    longest: int | None = None  # a longer page may be cut, for all that is known
    longest_unasked: int | None = None  # the same, where no size is asked for and the usual one is not known


class Listing(Strict, frozen=True):
    filters: dict[str, Filter] = {}
    always: tuple[str, ...] = ()  # the tests that hold with no parameter to say so
    order: tuple[str, ...] = ()
    sort_by: tuple[str, ...] = ()
    sorts: dict[str, tuple[str, ...]] = {}  # by the values of those parameters
    paging: Paging = field(default_factory=Paging)
    seen: tuple[str, ...] = ()  # the kinds of page that were recorded
    starts_empty: bool = False  # below a record that was just created


class Memo(Strict, frozen=True):
    """A recorded answer that no rule explains. It holds until a write may have changed it."""

    inputs: dict[str, Any]
    answer: Answer
    evidence: str = ""


class Route(Strict, frozen=True):
    does: Action
    evidence: str = ""
    table: str = ""
    at: tuple[str, ...] = ()  # the key of its record
    scope: dict[str, str] = {}  # the fields that its record or records have, as the request says
    shows: Place | None = None  # where its answer holds the record or records
    key_at: Place | None = None  # or else, where it holds a new record's key
    omits: tuple[str, ...] = ()
    may_omit: tuple[str, ...] = ()
    takes: dict[str, Input] = {}
    related: dict[str, Related] = {}
    errors: tuple[Case, ...] = ()
    only_if: tuple[str, ...] = ()
    listing: Listing | None = None
    sets: dict[str, Any] | None = None
    goes_negative: bool = False
    unsettles: dict[str, tuple[str, ...]] = {}  # by table, the fields of any record that it may change
    answer: Answer | None = None
    doubt: str = ""  # why there is no `answer`
    recorded: tuple[Memo, ...] = ()
    survives: tuple[str, ...] = ()  # the writes after which those still hold

    @property
    def writes(self) -> bool:
        return self.does not in ("read", "list")

    @property
    def is_obscure(self) -> bool:
        """A write that was only ever refused, so that nothing says which records it is about."""
        return self.writes and not (self.table or self.evidence or self.answer)


class Beginning(Strict, frozen=True):
    """Of the records that pass `where`, all that come before `until` in this order are in the table."""

    order: str
    until: str | int | float
    where: dict[str, str] = {}
    inclusive: bool = False


class Table(Strict, frozen=True):
    key: str = ""  # the field that names a record. Without one, the request names it.
    within: tuple[str, ...] = ()  # hidden fields that are part of a record's name
    refers: dict[str, str] = {}  # fields that hold the key of another table's record, or a copy of it
    live: tuple[str, ...] = ()  # those whose copy is the whole record, and changes when it does
    changing: dict[str, Any] = {}  # fields that are different in every answer
    whole: bool = False
    whole_where: tuple[dict[str, str], ...] = ()  # all records that pass these tests are here
    whole_until: tuple[Beginning, ...] = ()
    missing: tuple[str, ...] = ()
    order: tuple[str, ...] = ()  # of the keys, where no field explains a list's order
    records: tuple[Row, ...] = ()


class Service(Strict, frozen=True):
    url: str = ""
    env: str | None = None
    clock: int = 1767225600  # seconds since 1970. Generated times come after it.
    routes: dict[str, Route] = {}
    unrecorded: dict[str, dict[str, tuple[str, ...]]] = {}  # from OpenAPI: routes and parameters for `probe` to try
    tables: dict[str, Table] = {}


class Coverage(Strict, frozen=True):
    answers: str = ""
    cannot: str = ""


class WorldFile(Strict, frozen=True):
    format: int
    learned_from: tuple[str, ...] = ()
    openapi: tuple[str, ...] = ()
    in_process: bool = False
    upstreams: dict[str, Service] = {}
    contradictions: tuple[str, ...] = ()
    summary: dict[str, Coverage] = {}
