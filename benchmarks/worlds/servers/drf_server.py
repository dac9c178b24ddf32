"""A library on Django REST framework: books in pages, authors by offset, and reviews by cursor."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import django
from django.conf import settings

DATABASE = Path("library.sqlite")
DATABASE.unlink(missing_ok=True)
settings.configure(
    SECRET_KEY="only-for-this-benchmark",
    ALLOWED_HOSTS=["127.0.0.1"],
    TIME_ZONE="UTC",
    ROOT_URLCONF="library.api",
    INSTALLED_APPS=["rest_framework", "django_filters", "library"],
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": DATABASE}},
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "UNAUTHENTICATED_USER": None,
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "DEFAULT_FILTER_BACKENDS": [
            "django_filters.rest_framework.DjangoFilterBackend",
            "rest_framework.filters.SearchFilter",
            "rest_framework.filters.OrderingFilter",
        ],
    },
)
django.setup()


def seed() -> None:
    from django.db import connection, transaction
    from library.models import GENRES, Author, Book, Review

    with connection.schema_editor() as editor:
        for model in (Author, Book, Review):
            editor.create_model(model)
    dice, moment = random.Random(1), datetime(2024, 1, 1, tzinfo=UTC)
    with transaction.atomic():
        for first in ["Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Gus"] * 2:
            last = dice.choice(["Okafor", "Lindqvist", "Moreau", "Tanaka", "Silva", "Winter"])
            Author.objects.create(name=f"{first} {last}", country=dice.choice(["FR", "JP", "NG", "SE"]))
        for number in range(48):
            Book.objects.create(
                title=f"{dice.choice(['Silent', 'Winter', 'Broken', 'Golden', 'Last'])} "
                + dice.choice(["River", "Garden", "Empire", "Letters", "Harbour", "Machine"]),
                summary=f"About a {dice.choice(['river', 'family', 'voyage', 'machine', 'war'])} "
                + dice.choice(["in winter", "at sea", "long ago"]),
                isbn=f"978{number:03}{dice.randrange(10**7):07}",
                author_id=dice.randint(1, 14),
                genre=dice.choice(GENRES),
                price=dice.randint(400, 4500) / 100,
                year=dice.randint(1960, 2023),
                status=dice.choice(["available", "available", "lent"]),
                times_lent=dice.randint(1, 9),
            )
        for _ in range(40):
            text = dice.choice(["Loved it", "Too long", "A slow start", "Would read again", ""])
            Review.objects.create(book_id=dice.randint(1, 48), rating=dice.randint(1, 5), text=text)
        for model, fields in ((Book, ["created", "updated"]), (Review, ["created"])):
            for record in model.objects.all():
                moment += timedelta(seconds=dice.uniform(600, 90_000))
                model.objects.filter(pk=record.pk).update(**dict.fromkeys(fields, moment))
    connection.close()


def main() -> None:
    from django.core.wsgi import get_wsgi_application
    from hosting import host

    seed()
    with closing(sqlite3.connect(DATABASE)) as live, closing(sqlite3.connect(":memory:")) as start:
        live.backup(start)
        host(get_wsgi_application(), lambda: start.backup(live))


main()
