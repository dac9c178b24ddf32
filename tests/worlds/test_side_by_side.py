"""The comparison by which worlds are judged accepts a faithful stand-in, and no other."""

import pytest

from tests.support.generated_apis import GeneratedApi
from tests.support.side_by_side.episodes import Answer, Call, Client
from tests.support.side_by_side.renaming import TIME, Generated, Renaming

OLD, NEW, LATER, OTHER = (f"2024-01-0{day}T00:00:00.123Z" for day in range(1, 5))
GENERATED = Generated(lambda _, key: {"id": "book", "at": TIME}.get(key), ((r"/books/(?P<id>\d+)", "book"),))


def differences(renaming, real, theirs):
    return renaming.differences(Answer(200, {}, real), Answer(200, {}, theirs))


@pytest.fixture
def renaming():
    """Book 1 was there at the start. The stand-in calls the new book 2 by the id 3."""
    made = Renaming(GENERATED, {("book", "1"), (TIME, OLD)})
    assert not differences(made, {"id": 2, "at": NEW}, {"id": 3, "at": LATER})
    return made


def test_a_generated_api_agrees_with_itself_under_new_ids_and_times(upstream):
    server, renamed = upstream(), 0
    for seed in range(12):
        server.answer = api = GeneratedApi(seed)
        for episode in range(2):
            api.reset()
            steps = api.agent(Client(server.url), episode).run()
            api.reset()
            renaming = Renaming(api.generated, set(api.generated.values_in(api.starting_data)))
            for step in steps:
                answer = Client(server.url).send(renaming.translate(step.call))
                assert not renaming.differences(step.answer, answer), (seed, step.call)
                renamed += answer != step.answer
    assert renamed > 20


@pytest.mark.parametrize(
    ("real", "theirs"),
    [
        ({"id": 1}, {"id": 9}),
        ({"id": 9}, {"id": 1}),
        ({"id": 2}, {"id": 2}),
        ({"id": 4}, {"id": 3}),
        ({"id": 4}, {"id": "4"}),
        ({"at": OLD}, {"at": NEW}),
        ({"at": NEW}, {"at": OLD}),
        ({"at": NEW}, {"at": "2024-01-02"}),
        ({"id": 2, "at": NEW}, {"id": 3, "at": OTHER}),
        ({"id": 2, "at": OTHER}, {"id": 3, "at": LATER}),
        ("see /books/2", "see /books/2"),
        ("/books?page=2", "/books?page=3"),
        ({"count": 2}, {"count": 3}),
        ({"done": True}, {"done": 1}),
        ({"note": None}, {}),
        ({}, {"note": None}),
        ([1, 2], [2, 1]),
    ],
)
def test_a_difference_that_is_no_renaming_is_found(renaming, real, theirs):
    assert differences(renaming, real, theirs)


def test_a_call_names_records_as_the_stand_in_does(renaming):
    def path(id):
        return renaming.translate(Call("", "GET", f"/books/{id}", {}, None, False, False)).path

    assert [path(id) for id in (1, 2, 3, 99)] == ["/books/1", "/books/3", "/books/2", "/books/99"]
