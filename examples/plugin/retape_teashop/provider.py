from retape.plugins import OpenAIChat, Provider


class Teashop(Provider):
    name = "teashop"
    url = "https://models.teashop.example/v1"
    variables = {"TEASHOP_BASE_URL": ""}
    keys = ("TEASHOP_API_KEY",)
    dialects = (OpenAIChat(),)
