"""The library's statuses, as exceptions."""


class Error(RuntimeError):
    """Any error of the library's."""


class InvalidArgument(Error, ValueError):
    """A mistake. The call did nothing, and the job goes on."""


class JobFailed(Error):
    """A PE has died, or has given up. Save what you need, and call abort()."""


class Timeout(JobFailed, TimeoutError):
    """A wait has outlasted its timeout, which fails the job."""


_BY_STATUS: dict[int, type[Error]] = {1: InvalidArgument, 5: Timeout, 7: JobFailed, 8: JobFailed}


def error_for(status: int, message: str) -> Error:
    return _BY_STATUS.get(status, Error)(message.replace("call shmem_init", "call gshmem.init()"))
