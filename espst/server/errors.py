"""Answer every failure in the shape of OpenAI's errors."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from espst.base.errors import InputError, error_message

LEFT = 499  # nginx's status for a client that has gone


class Refusal(HTTPException):
    """`param` names the field that is at fault."""

    def __init__(
        self, status: int, message: str, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(status, message, {"Retry-After": "1"} if status == 429 else None)
        self.code, self.param = code, param

    def response(self) -> JSONResponse:
        kind = "server_error" if self.status_code >= 500 else "invalid_request_error"
        kind = "rate_limit_error" if self.status_code == 429 else kind
        message = self.detail.encode(errors="replace").decode()
        error = {"message": message, "type": kind, "param": self.param, "code": self.code}
        return JSONResponse({"error": error}, self.status_code, self.headers)


def as_refusal(error: BaseException) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail)
        case RequestValidationError():
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"][1:])) or "the request"
            return Refusal(400, f"{name}: {first['msg']}", "invalid_value", name)
        case InputError():
            return Refusal(400, str(error))
        case ClientDisconnect():
            return Refusal(LEFT, "the upload was cut off; send it again")
        case OSError():
            return Refusal(500, f"the server cannot use its disk: {error_message(error)}")
    return Refusal(500, "the server failed; its terminal shows why")


def answer_errors(app: FastAPI) -> None:
    async def answer(_: Request, error: Exception) -> JSONResponse:
        return as_refusal(error).response()

    for kind in (HTTPException, RequestValidationError, InputError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, answer)
