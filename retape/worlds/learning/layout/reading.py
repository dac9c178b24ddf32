"""Whether a route changes nothing."""

from retape.base.json_paths import leaves
from retape.base.json_values import at, digest
from retape.cassettes.order import purpose
from retape.worlds.episodes import Seen
from retape.worlds.learning import words
from retape.worlds.learning.layout.drafts import Draft, is_rest
from retape.worlds.learning.layout.sites import names_a_record
from retape.worlds.questions import outline_of
from retape.worlds.values import text_of


def only_reads(route: str, calls: list[Seen]) -> bool:
    parts = words.verb_and_noun(route)[0]
    if all(each.question.reads for each in calls):
        return True
    named = outline_of(route)[0] in ("", "POST") and not {"and", "or", "in", "out"} & set(parts)
    return named and (
        parts[0] in words.READING or (parts[-1] in words.READING and not purpose.is_command("_".join(parts[:-1]), None))
    )


def may_only_read(route: str, calls: list[Seen], drafts: list[Draft]) -> bool:
    """Nothing in its name or its answers says that it changes anything."""
    parts, noun = words.verb_and_noun(route)
    method, template, _ = outline_of(route)
    if method not in ("", "POST") or "{" in template or (is_rest(route) and words.is_plural(noun)):
        return False
    answers = {(digest(each.inputs), digest(each.reply.body)) for each in calls}
    steady = len(answers) == len({asked for asked, _ in answers}) and all(each.reply.status == 200 for each in calls)
    results = [at(each.reply.body, "result") or each.reply.body for each in calls[:20]]
    if not steady or any(purpose.is_command("_".join(parts), each) for each in results):
        return False
    # An unknown verb that is aimed at a record may change it. `order_status` is named after what it gives.
    passed = {text_of(value) for each in calls for source, value in each.inputs.items() if names_a_record(source)}
    aimed_at = {each.noun for each in drafts if passed & each.records.keys()}
    given = {word for place, _ in leaves(results) for name in place for word in words.words(str(name)).split("_")}
    rest = {words.noun_of(each) for each in parts} - aimed_at
    return not (aimed_at and rest) or words.is_plural(parts[-1]) or bool(rest & set(map(words.noun_of, given)))
