from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

GENRES = ["fiction", "history", "science", "poetry"]


class Author(models.Model):
    name = models.CharField(max_length=60)
    country = models.CharField(max_length=2, blank=True, default="")


class Book(models.Model):
    title = models.CharField(max_length=80)
    summary = models.TextField(blank=True, default="")
    isbn = models.CharField(max_length=13, unique=True)
    author = models.ForeignKey(Author, models.PROTECT, related_name="books")
    genre = models.CharField(max_length=10, choices=[(genre, genre) for genre in GENRES], default="fiction")
    price = models.DecimalField(max_digits=6, decimal_places=2, validators=[MinValueValidator(0)])
    year = models.IntegerField(null=True, blank=True)
    status = models.CharField(max_length=10, default="available", editable=False)
    times_lent = models.IntegerField(default=0, editable=False)
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)


class Review(models.Model):
    book = models.ForeignKey(Book, models.CASCADE)
    rating = models.IntegerField(validators=[MinValueValidator(1), MaxValueValidator(5)])
    text = models.TextField(blank=True, default="")
    created = models.DateTimeField(auto_now_add=True)
