"""Not built yet."""


def minimize() -> None:
    raise NotImplementedError
