"""What can go wrong with stored things. The API maps each class to a status."""

from spectralift.errors import SpectraliftError


class NotFound(SpectraliftError):
    """No such thing, or it is another owner's."""

    code = "not_found"


class Conflict(SpectraliftError):
    """The thing's present state forbids the request."""

    code = "conflict"


class Unreadable(Conflict):
    """A record is damaged, or a later release wrote it. It can still be deleted."""

    code = "damaged_record"


class QueueFull(SpectraliftError):
    code = "queue_full"


class Unavailable(SpectraliftError):
    """The queue or the store does not answer. Trying again later may work."""

    code = "unavailable"


class StorageFull(SpectraliftError):
    code = "storage_full"
