import pytest

from tests.support.servers import chat_completion


@pytest.fixture
def model(upstream):
    return upstream(lambda handler: handler.reply(chat_completion("hello")))
