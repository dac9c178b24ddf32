"""Signing requests for AWS. `credentials` and `signer` need botocore, so they are imported only when needed."""

from importlib.util import find_spec

from retape.errors import RetapeError


class CannotSignError(RetapeError):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}")
        self.cause, self.remedy = cause, remedy


def require_botocore() -> None:
    if find_spec("botocore") is None:
        raise CannotSignError("signing for AWS needs botocore", "Install it with: pip install 'retape[aws]'")
