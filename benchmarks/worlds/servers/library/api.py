from django.urls import include, path
from rest_framework import pagination, routers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from library.models import Author, Book, Review


class AuthorSerializer(serializers.ModelSerializer):
    book_count = serializers.IntegerField(source="books.count", read_only=True)

    class Meta:
        model, fields = Author, "__all__"


class BookSerializer(serializers.ModelSerializer):
    url = serializers.HyperlinkedIdentityField("book-detail")

    class Meta:
        model, fields = Book, "__all__"


class ReviewSerializer(serializers.ModelSerializer):
    class Meta:
        model, fields = Review, "__all__"


class ByOffset(pagination.LimitOffsetPagination):
    default_limit = 10


class ByPage(pagination.PageNumberPagination):
    page_size, page_size_query_param, max_page_size = 10, "page_size", 25


class ByCursor(pagination.CursorPagination):
    page_size = 10


class Authors(viewsets.ModelViewSet):
    queryset, serializer_class, pagination_class = Author.objects.order_by("id"), AuthorSerializer, ByOffset
    filterset_fields, search_fields, ordering_fields = ["country"], ["name"], ["name", "id"]


class Books(viewsets.ModelViewSet):
    queryset, serializer_class, pagination_class = Book.objects.order_by("id"), BookSerializer, ByPage
    filterset_fields = {
        **{name: ["exact"] for name in ("author", "genre", "status")},
        **{name: ["gte", "lte"] for name in ("price", "year")},
    }
    search_fields, ordering_fields = ["title", "summary"], ["title", "price", "year", "created"]

    @action(detail=True, methods=["post"])
    def lend(self, request: Request, pk: str) -> Response:
        book = self.get_object()
        if book.status != "available":
            return Response({"detail": f"Book {book.pk} is already lent."}, 409)
        book.status, book.times_lent = "lent", book.times_lent + 1
        book.save()
        return Response(self.get_serializer(book).data)


class Reviews(viewsets.ModelViewSet):
    queryset, serializer_class, pagination_class = Review.objects.all(), ReviewSerializer, ByCursor
    filterset_fields = {"book": ["exact"], "rating": ["exact", "gte"]}
    ordering_fields, ordering = ["created"], ["-created"]


router = routers.SimpleRouter()
for prefix, views in {"authors": Authors, "books": Books, "reviews": Reviews}.items():
    router.register(prefix, views)
urlpatterns = [path("api/", include(router.urls))]
