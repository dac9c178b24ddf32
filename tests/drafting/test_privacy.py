import pytest

from retape.config import Config
from retape.drafting.privacy import Privacy


@pytest.mark.parametrize(
    ("text", "gone", "kept"),
    [
        ("my name is priya raman and I use priya.r@gmail.com", ["priya", "raman", "gmail"], "and I use"),
        ("I'm Oluwaseun Adeyemi. Refund me. Thanks, Oluwaseun", ["Oluwaseun", "Adeyemi"], "Refund me."),
        ("Pay Maria Gonzalez 50 dollars from 4111 1111 1111 1111", ["Maria", "Gonzalez", "1111"], "50 dollars"),
        ("call +44 7911 123456 or 4155550199 today", ["7911", "4155550199"], "today"),
        ("Ship #A-99812 to 221B Baker Street, London NW1 6XE please", ["99812", "Baker", "London", "6XE"], "please"),
        ("SSN 078-05-1120, IBAN DE89 3704 0044 0532 0130 00", ["078", "1120", "3704", "0532"], "IBAN"),
        ("born on 3 March 1984, my password is hunter2!", ["March", "1984", "hunter2"], "password"),
        ("use sk-proj-" + "abcdefghijklmnopqrstuvwx1234567890ABCD", ["abcdefgh", "REDACTED-"], "use"),
        ("我叫王小明。手机13812345678。身份证11010519491231002X", ["小明", "1381234", "1949"], "手机"),
        ("请寄到北京市朝阳区建国路88号SOHO现代城3号楼1201室", ["朝阳", "建国", "现代城", "1201"], "请寄到"),
        ("收件人\uff1a欧阳娜娜 电话\uff11\uff13\uff1912345678", ["欧阳", "娜", "12345678", "\uff19"], "收件人\uff1a"),
        ("我是李娟。密码是abc123。微信号lijuan_88。退款200元", ["李娟", "abc123", "lijuan"], "退款200元"),
    ],
)
def test_personal_data_is_replaced_and_the_request_stays(text, gone, kept):
    clean = Privacy(Config(), {}).clean(text)
    assert [each for each in gone if each in clean] == []
    assert kept in clean


@pytest.mark.parametrize(
    "text",
    [
        "I am Unable to log in. This is Urgent. I waited 3 days on the way",
        "Change $1200 from GBP to AUD on May 5, or by 2024-05-01",
        "我是会员。怎么改地址。给我查一下周末的航班",
    ],
)
def test_other_text_is_left_alone(text):
    assert Privacy(Config(), {}).clean(text) == text


def test_a_stand_in_says_nothing_of_the_value():
    clean = Privacy(Config(), {}).clean
    assert clean("ann@a.org, 415-555-0132, order 88123") == clean("bob@b.org, 212-555-0177, order 70456")
